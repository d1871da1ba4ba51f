package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
)

// withFiles makes a home and a site's file, and returns the variables that lead to them.
func withFiles(t *testing.T, site, user, openMPI string) string {
	t.Helper()
	amongFiles(t, map[string]string{"site": site, "hosts": "filed"})
	for path, text := range map[string]string{".config/tutti/config.toml": user, ".openmpi/mca-params.conf": openMPI} {
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	home, _ := os.Getwd()
	return "TUTTI_SITE_CONFIG=site OPAL_PREFIX=/absent HOME=" + home + " "
}

func given(c job.Command) string {
	var parts []string
	for _, s := range c.Given {
		parts = append(parts, fmt.Sprintf("%s=%s from %s", s.Name, s.Value, filepath.Base(s.Origin)))
	}
	return strings.Join(parts, "; ")
}

func TestTheLaterSourceWins(t *testing.T) {
	env := withFiles(t, "timeout = 1\ngrace = 1\nhostfile = 'hosts'", "\nTimeout = '2s'", "orte_tag_output = 1\npml = ob1")
	check(t, func(c job.Command) time.Duration { return c.Timeout / time.Second }, map[string]time.Duration{
		"TUTTI_SITE_CONFIG=site":  1,
		env:                       2,
		env + "MPIEXEC_TIMEOUT=3": 3,
		env + "MPIEXEC_TIMEOUT=3 TUTTI_TIMEOUT=4":   4,
		env + "TUTTI_TIMEOUT=4 --timeout 5":         5,
		env + "-x --no-config -genv A --no-config":  2,
		env + "-n 2 --no-config":                    0,
		env + "TUTTI_NO_CONFIG=1":                   0,
		env + "TUTTI_NO_CONFIG=1 --no-config=false": 2,
	})
	check(t, given, map[string]string{
		env: "grace=1 from site:2; hostfile=hosts from site:3; tag-output=true from mca-params.conf:1; timeout=2s from config.toml:2",
		env + "TUTTI_GRACE=3 HYDRA_BINDING=core I_MPI_PIN=1 --timeout 4 --tag-output=no -H a --bynode": "bind-to=core from HYDRA_BINDING; " +
			"I_MPI_PIN=1 from I_MPI_PIN; grace=3 from TUTTI_GRACE; timeout=4 from command line; tag-output=false from command line; " +
			"host=a from command line; map-by=node from command line",
	})
	refuses(t, map[string]string{env + "one : --no-config": "must come before the first program"})
}

func TestFilesGiveWayToVariablesForTheRanks(t *testing.T) {
	env := withFiles(t, "x = ['A=site', 'B=site']\nmca = 'btl self'\nprefix = '/mpi'\nbind-to = 'core'", "genv = ['B user']", "")
	ranksGet := func(c job.Command) string {
		all := c.Spec.Env.With(c.Spec.Apps[0].Env)
		return fmt.Sprintln(all.Get("A"), all.Get("B"), all.Get("OMPI_MCA_btl"), all.Get("PATH"))
	}
	check(t, ranksGet, map[string]string{
		env:                                      "site user self /mpi/bin\n",
		env + "A=own OMPI_MCA_btl=tcp PATH=/bin": "own user tcp /mpi/bin:/bin\n",
		env + "-genv A line":                     "line user self /mpi/bin\n",
	})
	check(t, func(c job.Command) job.BindKind { return c.Spec.Policy.Bind.Kind }, map[string]job.BindKind{
		env: job.BindObject, env + "I_MPI_PIN=off": job.BindNone, env + "I_MPI_PIN=off --bind-to core": job.BindObject,
	})
}

func TestABadFileIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\ntag_output = true": "site:2: unknown key tag_output; did you mean tag-output?",
		"zzzzzz = 1":          "site:1: unknown key zzzzzz; the keys are the long flags",
		"grace = 'soon'":      `site:1: grace: "soon" is not a time`,
		"report = true":       "site:1: report is not a switch",
		"host = ['a', 'b']":   "site:1: host takes one value",
		"help = 'all'":        "site:1: help cannot be set in a file",
	} {
		env := withFiles(t, text, "", "")
		refuses(t, map[string]string{env: want})
		mustParse(t, env+"--help")
		mustParse(t, env+"--no-config app")
	}

	env := withFiles(t, "", "", "rmaps_base_mapping_policy = nowhere\n\nplm_rsh_delay = 1")
	refuses(t, map[string]string{env: `mca-params.conf:1: rmaps_base_mapping_policy: unknown value "nowhere"; `})
	refuses(t, map[string]string{env: "override it with OMPI_MCA_rmaps_base_mapping_policy, or skip"})

	const want = "mca-params.conf:3: the parameter plm_rsh_delay has no effect"
	got := mustParse(t, env+"--mca rmaps_base_mapping_policy core app").Warnings
	if len(got) != 1 || !strings.Contains(got[0], want) {
		t.Errorf("got the warnings %q, want %q", got, want)
	}
}

// effect leaves out how a command was said.
func effect(c job.Command) job.Command {
	c.ForRanks = nil
	c.Argv, c.Given, c.Dialect, c.Spec.Env, c.MethodInherited = nil, nil, "", nil, false
	return c
}

func TestEverySwitchCanBeTurnedOff(t *testing.T) {
	const rest = " --dialect openmpi5 app"
	plain := effect(mustParse(t, rest))
	// These ask for a default, so that turning them off asks for something.
	opposites := []string{"abort-on-failure", "no-label", "no-line-buffer", "version"}
	for _, o := range options() {
		flag := "--" + o.longName()
		if o.value != "" || o.flagOnly && flag != "--debug" || slices.Contains(opposites, o.longName()) {
			continue
		}
		got := effect(mustParse(t, fmt.Sprint(cmp.Or(o.variable(flag), "A"), "=1 ", flag, " ", flag, "=false", rest)))
		if !reflect.DeepEqual(got, plain) {
			t.Errorf("%s=false leaves %+v", flag, got)
		}
	}
}

func TestMisspeltVariables(t *testing.T) {
	check(t, func(c job.Command) string { return strings.Join(c.Warnings, "; ") }, map[string]string{
		"TUTTI_TIMEOUTT=5":  "TUTTI_TIMEOUTT has no effect; did you mean TUTTI_TIMEOUT?",
		"TUTTI_TAGOUTPUT=1": "TUTTI_TAGOUTPUT has no effect; did you mean TUTTI_TAG_OUTPUT?",
		"TUTTI_grace=1":     "TUTTI_grace has no effect; did you mean TUTTI_GRACE?",
		"TUTTI_N=2":         "TUTTI_N has no effect; did you mean TUTTI_NP?",
		"TUTTI_CONFIG=f":    "TUTTI_CONFIG has no effect; did you mean TUTTI_SITE_CONFIG?",
		"TUTTI_RANK=0 TUTTI_SIZE=1 TUTTI_DIR=/opt TUTTI_BIN=/opt TUTTI_VERSION=1 TUTTI_DEBUG=1 TUTTI_POOL=p": "",
	})
}
