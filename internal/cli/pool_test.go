package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func TestAPoolTakesHostFlagsAndThenItsCommand(t *testing.T) {
	got, err := ParsePool(Input{Args: strings.Fields("-host n1:2 --grace=1 make -n : x"), Dir: "/work"})
	if err != nil || len(got.Command.Hosts) != 1 || strings.Join(got.Argv, " ") != "make -n : x" {
		t.Errorf("got %+v, %v", got, err)
	}

	got, err = ParsePool(Input{Args: strings.Fields("--jobs=j -log /l --retries 2 --max-failures 3"), Dir: "/work"})
	if err != nil || got.Jobs != "/work/j" || got.Log != "/l" || got.Retries != 2 || got.MaxFailures != 3 {
		t.Errorf("got %+v, %v", got, err)
	}

	for args, want := range map[string]string{
		"--report r make":           "--report is for one job",
		"-n x make":                 "-n: ",
		"--dry-run make":            "need --jobs",
		"--jobs j make":             "not both",
		"--retries 1 make":          "need --jobs",
		"--jobs":                    "needs a value",
		"--jobs j --max-failures 0": "--max-failures: ",
		"--jbos j":                  "unknown flag",
	} {
		_, err = ParsePool(Input{Args: strings.Fields(args), Dir: "/work"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}

func TestAPoolsLaunchFlagsAreDefaultsThatAJobOverrides(t *testing.T) {
	args := strings.Fields("-host n1 -np 4 --timeout 1h --grace 3 -genv A 1 -x B=1 --tag-output --jobs -")
	pool, err := ParsePool(Input{Args: args, Dir: "/work"})
	if err != nil || pool.Jobs != StdinName || pool.Command.Timeout != 0 || pool.Command.Grace != 3*time.Second {
		t.Fatalf("got %+v, %v", pool, err)
	}

	input := Input{Dir: "/work", PoolFlags: pool.Defaults, Env: job.Env{"TUTTI_TIMEOUT=5"}}
	c := mustParseLine(t, input, "-n 2 -x B=2 app").Command
	app := c.Spec.Apps[0]
	if app.Count != 2 || app.Env.Get("A") != "1" || app.Env.Get("B") != "2" || len(c.Hosts) > 0 ||
		c.Timeout != time.Hour || c.Grace != 3*time.Second || c.Output.Label == "" {
		t.Errorf("got %+v", c)
	}
}

func TestAPoolsFlagsReachItsCommandByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flags := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a '\"\\$#\né"))), 1, 4).Draw(t, "flags")
		input := Input{Env: job.Env{"TUTTI_POOL=p", PoolFlagsEntry(flags)}}
		err := input.TakePoolFlags()
		if err != nil || !slices.Equal(input.PoolFlags, flags) {
			t.Fatalf("got %q and %v", input.PoolFlags, err)
		}
	})
}

func TestLinesKeepTheirNumbersAmongCommentsAndBlanks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []Line
		text := ""
		for _, kind := range rapid.SliceOf(rapid.SampledFrom([]string{"", " \t", "# a \\", " a b ", "a\\\n b"})).Draw(t, "lines") {
			if strings.Contains(kind, "b") {
				want = append(want, Line{strings.Count(text, "\n") + 1, "a b"})
			}
			text += kind + "\n"
		}

		got := slices.Collect(Lines(text))
		if !slices.Equal(got, want) {
			t.Fatalf("%q gave %v", text, got)
		}
	})
}

func TestOnlyABackslashThatAShellWouldHeedContinuesALine(t *testing.T) {
	for text, want := range map[string][]string{
		"a \\\nb\n":                {"a  b"},
		"a # in C:\\\nb\n":         {`a # in C:\`, "b"},
		"a\\\\\nb\n":               {`a\\`, "b"},
		"a '#' b#\\\nc\n":          {"a '#' b# c"},
		"a 'b\\\n# c'\\\nd\ne\n":   {"a 'b # c' d", "e"},
		"a 'b\\\nc'\nd # e\\\nf\n": {"a 'b c'", `d # e\`, "f"},
		"a \\\n# b \\\nc\n":        {`a  # b \`, "c"},
	} {
		var got []string
		for line := range Lines(text) {
			got = append(got, line.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("# c\n-n 2 a \\\n b\n\\")
	f.Fuzz(func(t *testing.T, text string) {
		last := 0
		for line := range Lines(text) {
			if line.Number <= last || line.Text == "" || strings.Contains(line.Text, "\n") {
				t.Fatalf("%q gave %+v", text, line)
			}
			last = line.Number
		}
	})
}
