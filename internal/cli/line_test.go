package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

var lineInput = Input{Name: "tutti", Dir: "/work"}

func mustParseLine(t *testing.T, input Input, line string) Job {
	t.Helper()
	j, err := ParseLine(input, line)
	if err != nil {
		t.Fatalf("%s: got %v, want no error", line, err)
	}
	return j
}

func TestALineAsksForOneRankUnlessItSaysOtherwise(t *testing.T) {
	const all = 0
	for line, want := range map[string]int{
		"a": 1, "mpirun a": 1, "-host n1:4,n2:4 a": 1, "--gpus-per-rank 1 a": 1, "tutti a : b": 2, "-q a : -n 2 b": 3,
		"-n 5 a": 5, "-n 0 a": all, "-ppn 2 a": all, "--map-by ppr:1:socket a": all,
	} {
		command := mustParseLine(t, lineInput, line).Command
		got := place.DemandOf(command.Spec, command.Hosts).Needs[0].Ranks
		if got != want {
			t.Errorf("%s: got %d ranks, want %d", line, got, want)
		}
	}
}

func TestALineMayBeginWithALaunchersName(t *testing.T) {
	for line, want := range map[string]struct{ argv, dialect string }{
		"tutti -n 2 a":          {"a", "Open MPI 5"},
		"mpirun a b":            {"a b", "Open MPI 5"},
		"mpiexec -genv A 1 a":   {"a", "Hydra, from the flag"},
		"mpiexec.hydra a":       {"a", "Hydra, from the name"},
		"orterun a":             {"a", "Open MPI 4, from the name"},
		"mpirun a '$B' \\* # ;": {"a $B *", ""},
		"-q a --script b":       {"a --script b", ""},
		"-q a $B *":             {"a $B *", ""},
		"-n 1 mpirun a":         {"mpirun a", ""},
		"mpirun -n 1 status a":  {"status a", ""},
	} {
		command := mustParseLine(t, lineInput, line).Command
		argv := strings.Join(command.Spec.Apps[0].Argv, " ")
		if argv != want.argv || !strings.HasPrefix(command.Dialect, want.dialect) {
			t.Errorf("%s: got %q as %s, want %+v", line, argv, command.Dialect, want)
		}
	}
}

func TestAnyOtherLineIsAShellCommandOnOneCore(t *testing.T) {
	input := lineInput
	input.PoolFlags = strings.Fields("-n 8 -ppn 4 --cpu-set 0-3 --tag-output --backtrace --max-restarts 2")
	for _, line := range []string{
		"./app a : b", "./mpirun -n 2 a", "mpirun.sh a", "status", "tutti status", "A=1 mpirun a", "+x", "cd a && b",
		"mpirun a >log", "mpirun a $B", `mpirun a "$B"`, "mpirun a *.in", "mpirun ~/a", "mpirun a {1,2}", "echo it's",
		"echo --script b", "mpirun --version", "tutti --help",
	} {
		j := mustParseLine(t, input, line)
		c, need := j.Command, place.DemandOf(j.Command.Spec, nil).Needs[0]
		if !j.Script || !slices.Equal(c.Spec.Apps[0].Argv, []string{"/bin/sh", "-c", "--", line}) {
			t.Errorf("%s: got %q, want a shell for the line", line, c.Spec.Apps[0].Argv)
		}
		if need.Ranks != 1 || need.Cores != 1 || need.Whole || c.Output.Label != "" || c.Settings.MaxRestarts > 0 {
			t.Errorf("%s: got %+v, the label %q and %d restarts", line, need, c.Output.Label, c.Settings.MaxRestarts)
		}
	}
}

func TestAScriptGetsTheUsersShellIfThatIsLikeSh(t *testing.T) {
	for shell, want := range map[string]string{
		"/usr/bin/bash": "/usr/bin/bash", "/bin/tcsh": "/bin/sh", "/usr/sbin/nologin": "/bin/sh", "bash": "/bin/sh",
	} {
		j := mustParseLine(t, Input{Dir: "/work", Env: job.Env{"SHELL=" + shell}}, "a")
		if got := j.Command.Spec.Apps[0].Argv[0]; got != want {
			t.Errorf("%s: got %s, want %s", shell, got, want)
		}
	}
}

func TestAScriptsLaunchesGetTheFlagsThatItDoesNotUseItself(t *testing.T) {
	input := Input{Dir: "/work", Env: job.Env{"TUTTI_TIMEOUT=5", "TUTTI_GRACE=3"}}
	input.PoolFlags = strings.Fields("-n 8 -wdir runs -x A=1 --gpus-per-rank 1")
	j := mustParseLine(t, input, "--name seven --timeout 2h\t--bind-to none --script\tcd 7 &&\tmpirun a")
	script := j.Command.Spec.Apps[0]
	if j.Name != "seven" || script.Argv[3] != "cd 7 &&\tmpirun a" || script.Dir != "/work/runs" ||
		j.Command.Timeout != 2*time.Hour || j.Command.Spec.Policy.GPUsPerRank != 1 {
		t.Errorf("got %+v", j)
	}

	inside := Input{Dir: "/work/runs/7", Args: []string{"a"}}
	inside.Env = j.Command.Spec.Env.With(script.Env, job.Env{"TUTTI_POOL=p", "A=2"})
	errFlags := inside.TakePoolFlags()
	launch, err := Parse(inside)
	c := launch.Command
	if errFlags != nil || err != nil || c.Spec.Env.Has("TUTTI_POOL_FLAGS") {
		t.Fatalf("got %v, %v and the variables %q", errFlags, err, c.Spec.Env)
	}
	if app := c.Spec.Apps[0]; app.Count != 8 || app.Dir != "" || app.Env.Has("A") || c.Timeout != 0 ||
		c.Grace != 3*time.Second || c.Spec.Policy.Bind.Kind != job.BindNone {
		t.Errorf("got %+v", c)
	}
}

func TestAScriptDependsOnTheVariablesThatItsLaunchesPassOn(t *testing.T) {
	j := mustParseLine(t, lineInput, `cd $A && mpirun -x B -x 'C' -x D=1 -x=E a && mpiexec -genvlist F,G a-x H`)
	want := []string{"TUTTI_WDIR", "A", "B", "C", "E", "F", "G"}
	if !slices.Equal(j.Variables, want) {
		t.Errorf("got %q, want %q", j.Variables, want)
	}
}

func TestAScriptKeepsTheFilesOfOutputAndItsLaunchesTheLabels(t *testing.T) {
	c := mustParseLine(t, lineInput, "--output tag,file=f:nocopy --output dir=d,timestamp --script mpirun a").Command
	const want = "'--output=tag' '--output=timestamp'"
	if got := c.Spec.Apps[0].Env.Get(poolFlagsVariable); got != want || c.Output.Folder == "" {
		t.Errorf("got %s and the folder %q, want %s and a folder", got, c.Output.Folder, want)
	}
}

func TestABadLineIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		"-n 2 prog a > log 2>&1":       "so > would",
		"-n 2 prog a &> log":           "so &> would",
		"-n 2 prog a &":                "so & would",
		"-n 2 prog $(date)":            "so ( would",
		"-n 2 prog `date`":             "so ` would",
		"-n 2 sh -c 'prog a' || true":  "so || would",
		"-n 2 prog 'a":                 "not closed",
		"mpirun":                       "no program",
		"--version":                    "no program",
		"--name a mpirun -n 2 prog":    "so mpirun would run as its rank",
		"-wdir a tutti -n 2 prog":      "so tutti would run as its rank",
		"--script":                     "a shell command must follow",
		"--timeout x --script a":       "--timeout: ",
		"--name a/b prog":              "cannot name a folder",
		"--name .. prog":               "cannot name a folder",
		"--name '' --script prog":      "cannot name a folder",
		strings.Repeat("a", 128<<10):   "limit of 128 KiB",
		strings.Repeat("a", MaxLine+1): "limit of 4 MiB",
	} {
		_, err := ParseLine(lineInput, line)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", line, err, want)
		}
	}
}

func TestAnOperatorIsAnArgumentJustWhenItIsQuoted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line, want, bare := "-n 1 prog", []string{"prog"}, false
		for range rapid.IntRange(1, 5).Draw(t, "words") {
			operator := rapid.SampledFrom(strings.Split(operators, "")).Draw(t, "operator")
			form := rapid.SampledFrom([]string{"a?b", "a'?'b", `"a?"b`, `a\?b`}).Draw(t, "form")
			line += " " + strings.Replace(form, "?", operator, 1)
			want = append(want, "a"+operator+"b")
			bare = bare || form == "a?b"
		}

		j, err := ParseLine(lineInput, line+" # > ;")
		command := j.Command
		if bare != (err != nil) {
			t.Fatalf("%s: got %v, want an error only for an unquoted operator", line, err)
		}
		if !bare && !slices.Equal(command.Spec.Apps[0].Argv, want) {
			t.Fatalf("%s: got %q, want %q", line, command.Spec.Apps[0].Argv, want)
		}
	})
}

func FuzzScanWords(f *testing.F) {
	f.Add(`a '>' "b\"|" \; c && d # e`)
	f.Fuzz(func(t *testing.T, text string) {
		_, syntax, err := scanWords(text)
		operator := syntax.operator
		hasQuoting := strings.ContainsAny(text, `'"\#`)
		if err == nil && !hasQuoting && strings.ContainsAny(text, operators) != (operator != "") {
			t.Fatalf("%q: got the operator %q, want one just if the text has one", text, operator)
		}
	})
}

func FuzzParseLine(f *testing.F) {
	f.Add(`--name a -x B='c d' --script cd e && mpirun "$F"`)
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "/") { // It could name a file that never ends.
			return
		}
		j, err := ParseLine(lineInput, line)
		if err == nil && j.Script && !strings.HasSuffix(line, j.Command.Spec.Apps[0].Argv[3]) {
			t.Fatalf("%q: the shell gets %q", line, j.Command.Spec.Apps[0].Argv[3])
		}
	})
}

func TestALineWithANameIsToldHowToBecomeAShellCommand(t *testing.T) {
	_, err := ParseLine(lineInput, "--name a -n 2 prog >log")
	if got := strings.Join(job.AsFailure(err).Lines(), "; "); !strings.Contains(got, "write --name NAME --script") {
		t.Errorf("got %q, want --script, since a call of mpirun takes no --name", got)
	}
}
