package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func parse(line string, env ...string) (job.Command, error) {
	invocation, err := Parse(Input{Args: strings.Fields(line), Env: env, Dir: "/work"})
	return invocation.Command, err
}

func TestEverySpellingOfAFlag(t *testing.T) {
	for _, line := range []string{"--grace 2.5 a", "-grace 2.5 a", "--grace=2.5 a", "-grace=2500ms a", "--grace 2.5 -- a"} {
		if command, err := parse(line, "TUTTI_GRACE=7"); err != nil || command.Grace != 2500*time.Millisecond {
			t.Errorf("%s: got %v, %v", line, command.Grace, err)
		}
	}
	if command, _ := parse("--oversubscribe=no a", "TUTTI_GRACE=7", "TUTTI_OVERSUBSCRIBE=Yes"); command.Grace != 7*time.Second || command.Spec.Policy.Oversubscribe {
		t.Errorf("got %+v", command)
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for line, want := range map[string]string{
		"-n two a":                         `-n: "two" is not a whole number`,
		"-n -1 a":                          `-n: "-1" is not a whole number`,
		"-n 99999999999999999999 a":        "more than the limit",
		"-n":                               "-n needs a value",
		"--overscribe a":                   "unknown flag --overscribe",
		"--frobnicate a":                   "unknown flag --frobnicate",
		"--ssh-only a":                     "unknown flag --ssh-only",
		"--grace soon a":                   `"soon" is not a time`,
		"--share-topology all a":           `unknown value "all"`,
		"-x =1 a":                          "names no variable",
		"a :":                              "a lone ':'",
		": a":                              "a lone ':'",
		"--topology package:99999999999 a": "more than the limit",
	} {
		if _, err := parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if _, err := parse("a", "TUTTI_OVERSUBSCRIBE=maybe"); err == nil || !strings.HasPrefix(err.Error(), "TUTTI_OVERSUBSCRIBE: ") {
		t.Errorf("got %v", err)
	}
}

func TestArgumentsAreNeverInterpreted(t *testing.T) {
	var flags []string
	for _, o := range options() {
		flags = append(flags, o.spellings()...)
	}
	word := rapid.OneOf(rapid.String(), rapid.SampledFrom(flags)).Filter(func(w string) bool { return w != ":" })
	rapid.Check(t, func(t *rapid.T) {
		argv := append([]string{"app"}, rapid.SliceOf(word).Draw(t, "args")...)
		got, err := Parse(Input{Args: slices.Concat([]string{"-n", "2"}, argv, []string{":"}, argv)})
		if apps := got.Command.Spec.Apps; err != nil || len(apps) != 2 || !slices.Equal(apps[0].Argv, argv) || !slices.Equal(apps[1].Argv, argv) {
			t.Fatalf("got %+v, %v", apps, err)
		}
	})
}

func TestSpellingsAreUnique(t *testing.T) {
	for _, o := range options() {
		for _, spelling := range o.spellings() {
			if findOption(bare(spelling)) != o {
				t.Errorf("%s is in the table twice", spelling)
			}
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-n 2 -x A=1 --grace=3 a b : -wdir w c")
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "/") {
			t.Skip("it could name a device that never answers")
		}
		invocation, err := Parse(Input{Args: strings.Split(line, " ")})
		apps := invocation.Command.Spec.Apps
		if err == nil && invocation.Mode == Run && (len(apps) == 0 || slices.ContainsFunc(apps, func(a job.App) bool { return len(a.Argv) == 0 })) {
			t.Fatalf("a job without a program: %+v", apps)
		}
	})
}
