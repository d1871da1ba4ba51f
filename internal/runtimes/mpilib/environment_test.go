package mpilib

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
)

func variables(settings []Setting) job.Env {
	var env job.Env
	for _, s := range settings {
		env = append(env, s.Name+"="+s.Value)
	}
	return env
}

func TestBuffering(t *testing.T) {
	names := []string{buffering5, buffering4, "PYTHONUNBUFFERED", "GFORTRAN_UNBUFFERED_PRECONNECTED"}
	for name, c := range map[string]struct {
		mode      job.Buffering
		env, site job.Env
		want      string
	}{
		"the default":          {want: "0,0,1,y"},
		"lines":                {mode: job.BufferLines, want: "1,1,1,y"},
		"full":                 {mode: job.BufferFully, want: "-1,-1,,n"},
		"a flag wins":          {mode: job.BufferNone, env: job.Env{buffering5 + "=2"}, want: "0,0,1,y"},
		"one name serves both": {site: job.Env{buffering4 + "=2"}, want: "2,unset,1,y"},
		"the user's own":       {env: job.Env{"PYTHONUNBUFFERED="}, want: "0,0,unset,y"},
		"under stdbuf":         {env: job.Env{"_STDBUF_O=L"}, want: "unset,unset,1,y"},
	} {
		env := variables(buffering(c.mode, c.env, c.site))
		var values []string
		for _, variable := range names {
			value, set := env.Lookup(variable)
			if !set {
				value = "unset"
			}
			values = append(values, value)
		}
		if strings.Join(values, ",") != c.want {
			t.Errorf("%s: got %q, want %s", name, values, c.want)
		}
	}
}

func TestCircumstancesDecideSettings(t *testing.T) {
	for _, c := range []struct {
		Circumstances
		name, want string
	}{
		{Circumstances{NoHome: true}, "HOME", NoHome},
		{Circumstances{}, "HOME", ""},
		{Circumstances{}, "MVP_ENABLE_AFFINITY", "0"},
		{Circumstances{Size: 2, Library: StandardABI}, "OMPI_MCA_pml", MissingPMIx},
		{Circumstances{Size: 2, NoLoopback: true}, "OMPI_MCA_pml", MissingLoopback},
		{Circumstances{Size: 1}, "OMPI_MCA_pml", ""},
		{Circumstances{Oversubscribed: true}, "OMPI_MCA_mpi_oversubscribe", "1"},
		{Circumstances{TopologyFile: "t", Library: MPICH40}, "HWLOC_XMLFILE", "t"},
		{Circumstances{TopologyFile: "t", Library: MPICH}, "HWLOC_XMLFILE", ""},
		{Circumstances{TopologyFile: "t", Sharing: job.ShareEnv}, "HWLOC_THISSYSTEM", "1"},
		{Circumstances{TopologyFile: "t", Library: IntelMPI, Sharing: job.ShareOff}, "HWLOC_XMLFILE", ""},
	} {
		got := variables(Settings(c.Circumstances, nil)).Get(c.name)
		if got != c.want {
			t.Errorf("%s is %q under %+v", c.name, got, c.Circumstances)
		}
	}
}

func TestANestedLaunchDropsEveryVariableOfIdentity(t *testing.T) {
	apps := []job.App{{Count: 2, Argv: []string{"/bin/one"}}, {Count: 3, Argv: []string{"/bin/two"}}}
	identity := Identity{Rank: 3, Size: 5, LocalRank: 1, LocalSize: 2}
	env := slices.Concat(identity.Variables(), JobVariables(apps, 1, 8, "/work"))

	kept := env.Without(IsIdentity)
	if len(kept) > 0 {
		t.Errorf("an inner job would inherit %q", kept)
	}

	env = append(env, identity.Corrections(job.Env{"SLURM_JOB_ID=7"})...)
	for _, want := range []string{
		"PMI_RANK=3", "OMPI_COMM_WORLD_SIZE=5", "MPI_LOCALRANKID=1", "TUTTI_LOCAL_SIZE=2", "SLURM_LOCALID=1",
		"OMPI_APP_CTX_NUM_PROCS=2 3", "OMPI_FIRST_RANKS=0 2", "OMPI_COMMAND=two", "OMPI_UNIVERSE_SIZE=8",
	} {
		if !slices.Contains(env, want) {
			t.Errorf("%s is not in %q", want, env)
		}
	}
}

func TestSingleCopiesAreOffOnlyWhereTheyAreForbidden(t *testing.T) {
	for _, forbidden := range []bool{false, true} {
		got := variables(Settings(Circumstances{NoSingleCopies: forbidden}, job.Env{"I_MPI_SHM_CMA=1"}))
		if got.Has(cmaVariable) != forbidden || got.Has("I_MPI_SHM_CMA") {
			t.Errorf("forbidden is %v: got %q, want MPICH's off only then, and the user's setting kept", forbidden, got)
		}
	}
}

func TestOnlyNodesOfOneMachineMoveTheirSharedMemory(t *testing.T) {
	bridge := hostaddr.Interface{Name: "docker0", Prefixes: []netip.Prefix{netip.MustParsePrefix("172.17.0.1/16")}}
	card := hostaddr.Interface{Name: "eth0", Prefixes: []netip.Prefix{netip.MustParsePrefix("10.0.0.1/24")}}
	networks := Networks{Shared: []netip.Addr{bridge.Prefixes[0].Addr()}}
	for name, c := range map[string]struct {
		interfaces []hostaddr.Interface
		alone      bool
		want       string
	}{
		"an address of its own": {interfaces: []hostaddr.Interface{bridge, card}},
		"only shared addresses": {interfaces: []hostaddr.Interface{bridge}, want: "/own"},
		"only loopback":         {want: "/own"},
		"one node":              {alone: true},
	} {
		given := Circumstances{Directory: "/own", Interfaces: c.interfaces, Networks: networks, OneNode: c.alone}
		if got := variables(Settings(given, nil)).Get(backingVariable); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
