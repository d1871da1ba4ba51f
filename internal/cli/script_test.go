package cli

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"tutti/internal/cli/config"
	"tutti/internal/job"
	"tutti/internal/job/place"
)

// withSetting takes NAME=VALUE for a variable, flags for the pool, or a key and its value in a file.
func withSetting(text string) Input {
	input := lineInput
	key, value, isInFile := strings.Cut(text, " = ")
	switch {
	case isInFile:
		file := config.File{Entries: []config.Entry{{Key: key, Values: []string{value}, Origin: "file:1"}}}
		if strings.HasPrefix(key, "orte_") {
			file.Kind = config.OpenMPI
		}
		input.Files = func() (config.Found, error) { return config.Found{Files: []config.File{file}}, nil }
	case strings.HasPrefix(text, "-"):
		input.PoolFlags = strings.Fields(text)
	default:
		input.Env = job.Env{text}
	}
	return input
}

// launchIn parses a launch as a script would start it, with some variables of the script's own.
func launchIn(t *testing.T, script job.Command, input Input, own job.Env, args ...string) job.Command {
	t.Helper()
	inside := Input{Name: "tutti", Dir: "/work/case", Args: args, Files: input.Files}
	inside.Env = script.Spec.Env.With(script.Spec.Apps[0].Env, job.Env{"TUTTI_POOL=p"}, own)
	errFlags := inside.TakePoolFlags()
	launch, err := Parse(inside)
	if errFlags != nil || err != nil {
		t.Fatalf("got %v and %v, want a launch", errFlags, err)
	}
	return launch.Command
}

func hasWhatAScriptTakes(c job.Command) bool {
	return c.Output.Files != [job.Streams]string{} || c.Report != "" || c.Timeout > 0 || c.Spec.Apps[0].Dir != ""
}

func TestWhatActsOnAWholeScriptDoesNotActOnItsLaunchesAgain(t *testing.T) {
	for _, text := range []string{
		"TUTTI_OUTPUT=file=f", "TUTTI_OUTPUT=tag,dir=d", "TUTTI_OUTFILE=f", "TUTTI_REPORT=r", "TUTTI_TIMEOUT=5",
		"MPIEXEC_TIMEOUT=5", "I_MPI_JOB_TIMEOUT=5", "PALS_WDIR=d", "OMPI_MCA_orte_output_filename=d",
		"output = file=f", "output-directory = d", "output-filename = d", "outfile = f", "errfile-pattern = f",
		"report = r", "timeout = 5", "wdir = d", "orte_output_filename = d",
		"--mca orte_output_filename d", "-genv I_MPI_JOB_TIMEOUT 5", "--output file=f",
	} {
		input := withSetting(text)
		script := mustParseLine(t, input, "cd case && mpirun a").Command
		launch := launchIn(t, script, input, nil, "a")
		if !hasWhatAScriptTakes(script) || hasWhatAScriptTakes(launch) {
			t.Errorf("%s: the script has it: %v, and its launch: %v", text,
				hasWhatAScriptTakes(script), hasWhatAScriptTakes(launch))
		}
		if labelled := launch.Output.Label != ""; labelled != strings.Contains(text, "tag") {
			t.Errorf("%s: the launch has the label %q", text, launch.Output.Label)
		}
		if launch.Spec.Env.Has(scriptSettingsVariable) {
			t.Errorf("%s: the ranks get %s", text, scriptSettingsVariable)
		}
	}
}

func TestAScriptsLaunchesObeyWhatTheScriptItselfTellsThem(t *testing.T) {
	input := withSetting("timeout = 5")
	script := mustParseLine(t, input, "--timeout 1h --script a").Command

	for want, launch := range map[time.Duration]job.Command{
		0:               launchIn(t, script, input, nil, "a"),
		5 * time.Second: launchIn(t, script, input, nil, "--timeout", "5", "a"),
		6 * time.Second: launchIn(t, script, input, job.Env{"MPIEXEC_TIMEOUT=6"}, "a"),
		7 * time.Second: launchIn(t, script, withSetting("timeout = 7"), nil, "a"),
		time.Hour:       launchIn(t, script, input, job.Env{"TUTTI_TIMEOUT=1h"}, "a"),
	} {
		if launch.Timeout != want {
			t.Errorf("got the limit %v, want %v", launch.Timeout, want)
		}
	}
}

func TestWhatIsMeantForRanksLeavesAScriptAlone(t *testing.T) {
	// shapeOf is all that decides where and how a script's own process runs.
	shapeOf := func(c job.Command) []any {
		policy := c.Spec.Policy
		return []any{
			place.DemandOf(c.Spec, c.Hosts), policy.Bind, policy.Excluded, len(c.Spec.Apps),
			c.Output, c.Settings.Debug, c.Settings.MaxRestarts, c.ShowBindings, c.ShowExits,
		}
	}
	plain := shapeOf(mustParseLine(t, lineInput, "a").Command)
	programs := t.TempDir() + "/programs"
	err := os.WriteFile(programs, []byte("-n 2 b\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}

	for _, text := range []string{
		"TUTTI_NP=8", "np = 0", "TUTTI_PPN=4", "npersocket = 2", "map-by = ppr:2:numa", "TUTTI_MAP_BY=pe-list=0-3",
		"bind-to = user:0,1", "cpu-set = 0-3", "TUTTI_CPU_BIND=list:0:1", "TUTTI_NOLOCAL=1",
		"I_MPI_PIN_PROCESSOR_LIST=0,1", "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0",
		"I_MPI_PERHOST=2", "OMPI_MCA_rmaps_base_mapping_policy=ppr:1:socket", "wrap = 1 strace", "backtrace = true",
		"TUTTI_IDLE_TIMEOUT=5", "TUTTI_STOP_IN_INIT=1", "max-restarts = 2", "output = tag",
		"TUTTI_TIMESTAMP_OUTPUT=1", "report-bindings = true", "print-all-exitcodes = true",
		"TUTTI_CONFIGFILE=" + programs,
	} {
		got := shapeOf(mustParseLine(t, withSetting(text), "a").Command)
		if !reflect.DeepEqual(got, plain) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", text, got, plain)
		}
	}
}
