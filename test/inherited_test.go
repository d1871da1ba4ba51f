package test

import (
	"regexp"
	"strings"
	"testing"

	"tutti/test/testenv"
)

func TestAnInnerLaunchLeavesTheOuterOnesSettings(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	const show = `sh -c 'echo $OMPI_MCA_btl_tcp_if_include/$UCX_MEM_EVENTS'`
	s.run("tutti --no-spawn -n 1 " + show).succeeds().prints("lo/no\n")
	s.run("tutti --no-spawn -n 1 tutti -host n1,n2 " + show).succeeds().prints("/\n/\n")
	s.run("tutti -n 1 env UCX_MEM_EVENTS=mine tutti -host n1,n2 " + show).succeeds().prints("/mine\n/mine\n")
	s.run("tutti -n 1 salloc -Q -N 2 tutti -N 1 " + show).succeeds().prints("/\n/\n")

	s.run("tutti -n 1 tutti -host n1,n2 %s hello", openMPI5.program(t)).succeeds().printsLines(hellos(2)...)
}

func TestOtherLaunchersVariablesDoNotBreakAJob(t *testing.T) {
	t.Parallel()
	libpmix := testenv.Conda(t, string(openMPI5)) + "/lib/libpmix.so.2"
	s := newShell(t, "I_MPI_PMI_LIBRARY="+libpmix, "PALS_APID=1", "PALS_APINFO=/stale", "PMI_CONTROL_PORT=1")
	s.run("tutti -n 2 %s hello", intelMPI.program(t)).succeeds().printsLines(hellos(2)...)
	s.run("tutti -n 1 env | grep -E '^(PALS|I_MPI_PMI|PMI_CONTROL)'").prints("")
}

func TestALaunchAndItsSpawnsShareOneFabricKey(t *testing.T) {
	t.Parallel()
	s, program := newCluster(t, 2), openMPI4.build(t, "dynamic")
	s.write("keyed", "#!/bin/sh\necho key $OMPI_MCA_orte_precondition_transports $I_MPI_HYDRA_UUID $FI_OPX_UUID\n"+
		"exec "+program+` "$@"`)
	keyOfALaunch := func() string {
		r := s.with(quickInit...).run("tutti -host n1,n2 ./keyed spawn ./keyed 2 quiet").succeeds()
		keys := regexp.MustCompile(`(?m)^key [0-9a-f]{16}-[0-9a-f]{16} [-0-9a-f]{36} [0-9a-f]{32}$`).FindAllString(r.stdout, -1)
		if len(keys) != 4 || strings.Count(r.stdout, keys[0]) != 4 {
			t.Fatalf("want one key for two parents and two children\n%v", r)
		}
		return keys[0]
	}
	first, second := keyOfALaunch(), keyOfALaunch()
	if first == second {
		t.Error("two launches have the same key")
	}

	s.run("tutti -n 2 tutti -n 1 printenv FI_OPX_UUID | sort -u | wc -l").succeeds().prints("2\n")
}

func TestTrimmingLeavesOpenMPITheUsersTransport(t *testing.T) {
	t.Parallel()
	s, program := newShell(t, "OMPI_MCA_pml_base_verbose=10"), openMPI5.program(t)
	s.run("tutti -n 2 %s hello", program).exits(0).mentions("component ob1 selected")

	s = s.with("OMPI_MCA_opal_common_ucx_tls=any", "OMPI_MCA_opal_common_ucx_devices=any")
	s.run("tutti -n 2 %s hello", program).exits(0).mentions("component ucx selected")
	s.write(".openmpi/mca-params.conf", "pml = ^ob1\n")
	s.run("tutti -n 2 %s hello", program).exits(0).printsLines(hellos(2)...)
}

func TestAListOfInterfacesToExclude(t *testing.T) {
	t.Parallel()
	s, program := withMPI4py(t, openMPI5).with("TUTTI_NO_SPAWN=1"), openMPI5.program(t)
	s.run("tutti -n 2 -x OMPI_MCA_btl_tcp_if_exclude=docker0 %s hello", program).succeeds()
	s.run("tutti -n 2 env OMPI_MCA_btl_tcp_if_exclude=docker0 %s hello", program).succeeds().printsLines(hellos(2)...)

	// tutti cannot see what a program sets for itself.
	s.run(`tutti -n 2 python -c 'import os; os.environ["OMPI_MCA_btl_tcp_if_exclude"] = "docker0"; import mpi4py.MPI'`).
		exits(0).mentions("set that with -x")
}
