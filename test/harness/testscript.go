package harness

import (
	"errors"
	"flag"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

var scriptDir = flag.String("scripts", "testdata/scripts", "the folder of the scripts that TestScripts runs")

// RunScripts runs each testscript file of an area as a subtest. A script has a Shell of its own, with that shell's
// folder, environment and check for leftovers. Its files are executable. It has testscript's commands, and these:
//
//	succeeds COMMAND...    runs a command, which must exit with 0 and write nothing to stderr
//	exits N COMMAND...     runs a command, which must exit with N
//	prints LINE...         checks all of the last command's stdout, which with no LINE must be empty
//	prints-lines LINE...   does the same, but ignores the order
//	says PATTERN...        checks all of tutti's own lines on stderr, with one pattern for each
func RunScripts(t *testing.T) {
	t.Parallel()
	testscript.RunT(scriptTest{t}, testscript.Params{
		Dir:                *scriptDir,
		Setup:              enterShell,
		RequireUniqueNames: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"succeeds":     neverNegated(succeeds),
			"exits":        neverNegated(exits),
			"prints":       neverNegated(prints),
			"prints-lines": neverNegated(printsLines),
			"says":         neverNegated(says),
		},
	})
}

// scriptTest lets enterShell reach a script's own testing.T, which testscript's adapter hides.
type scriptTest struct{ *testing.T }

func (t scriptTest) Verbose() bool { return testing.Verbose() }

func (t scriptTest) Run(name string, test func(testscript.T)) {
	t.T.Run(name, func(t *testing.T) { test(scriptTest{t}) })
}

type shellKey struct{}

func enterShell(env *testscript.Env) error {
	s := NewShell(env.T().(scriptTest).T)
	// A child copies the files, for the reason that Write gives.
	s.Run("cp -r %q/. . && rmdir .tmp && chmod -R 755 .", env.WorkDir).Succeeds()

	env.Cd = s.Dir
	env.Vars = slices.Concat([]string{"WORK=" + s.Dir}, s.Env)
	env.Values[shellKey{}] = s
	return nil
}

func neverNegated(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command takes no !: say what is expected")
		}
		command(ts, args)
	}
}

// expectStatus runs a command as Shell.Run does, in a session of its own and for no longer than HangLimit.
func expectStatus(ts *testscript.TestScript, want int, command []string) {
	if len(command) == 0 {
		ts.Fatalf("no command is given")
	}

	s := ts.Value(shellKey{}).(*Shell)
	watchdog := time.AfterFunc(HangLimit, s.killAll)
	err := ts.Exec("setsid", slices.Concat([]string{"--wait"}, s.Prefix, command)...)
	if !watchdog.Stop() {
		ts.Fatalf("hung")
	}

	got := 0
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("got status %d, want %d", got, want)
	}
}

func succeeds(ts *testscript.TestScript, command []string) {
	expectStatus(ts, 0, command)
	if got := ts.ReadFile("stderr"); withoutStallNotice(got) != "" {
		ts.Fatalf("got stderr %q, want none", got)
	}
}

func exits(ts *testscript.TestScript, args []string) {
	if len(args) == 0 {
		ts.Fatalf("usage: exits N COMMAND...")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	expectStatus(ts, want, args[1:])
}

func prints(ts *testscript.TestScript, lines []string) {
	var want strings.Builder
	for _, line := range lines {
		want.WriteString(line + "\n")
	}
	if got := ts.ReadFile("stdout"); got != want.String() {
		ts.Fatalf("got stdout %q, want %q", got, want.String())
	}
}

func printsLines(ts *testscript.TestScript, lines []string) {
	if got := ts.ReadFile("stdout"); !hasOnlyLines(got, lines) {
		ts.Fatalf("got stdout %q, want the lines %q", got, lines)
	}
}

func says(ts *testscript.TestScript, patterns []string) {
	if got := ts.ReadFile("stderr"); !ownLinesMatch(got, patterns) {
		ts.Fatalf("got stderr %q, want tutti to say %q", got, patterns)
	}
}
