package cli

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/test/testenv"
)

func TestDoctorKeepsItsHostFlags(t *testing.T) {
	for line, noProgram := range map[string]bool{"--json -H a": true, "-H a --json -- app x": false} {
		d, err := ParseDoctor(Input{Args: strings.Fields(line)})
		if err != nil || d.NoProgram != noProgram || !d.Command.JSON || !slices.Equal(d.Flags, []string{"-H", "a"}) {
			t.Errorf("%s: got %+v, %v", line, d, err)
		}
	}
	for _, line := range []string{"one : two", "--dry-run app"} {
		_, err := ParseDoctor(Input{Args: strings.Fields(line)})
		if err == nil || !strings.Contains(err.Error(), "at most one program") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestStatusTakesItsFlagsAndOneJob(t *testing.T) {
	for line, want := range map[string]Status{
		"":                {},
		"-stacks 17_3":    {Question: diagnosis.Question{ID: "17_3", Stacks: true}},
		"4121 --json":     {Question: diagnosis.Question{ID: "4121", Ranks: true}, JSON: true},
		"--stacks --help": {Question: diagnosis.Question{Stacks: true}, Help: true},
	} {
		got, err := ParseStatus(strings.Fields(line))
		if err != nil || got != want {
			t.Errorf("%q: got %v, %v", line, got, err)
		}
	}

	for _, word := range []string{"now", "2", "1;id", "--jobs=1"} {
		_, err := ParseStatus([]string{"1", word})
		if err == nil || !strings.Contains(err.Error(), "does not take "+word) {
			t.Errorf("got %v", err)
		}
	}
}

func TestHelpAndVersionEndTheLine(t *testing.T) {
	for line, want := range map[string]Mode{"-h --nonsense": Help, "-n 2 --version": Version, "app -h": Run} {
		got, err := Parse(Input{Args: strings.Fields(line), Env: []string{"TUTTI_VERSION=1"}})
		if err != nil || got.Mode != want {
			t.Errorf("%s: got mode %d, %v", line, got.Mode, err)
		}
	}
}

func TestVersionNamesOtherLaunchersOnlyUnderTheirName(t *testing.T) {
	own := VersionText("/bin/tutti", nil)
	if own != "tutti "+Release+"\n" {
		t.Errorf("got %q", own)
	}

	foreign := VersionText("/bin/mpirun", nil)
	if foreign != "mpirun (tutti) "+Release+"\nMPI found on PATH: none\n" {
		t.Errorf("got %q", foreign)
	}
}

func TestEveryTextShowsAnOptionInItsOwnSyntax(t *testing.T) {
	for want, text := range map[string]string{
		"\n  -wdir, -wd, -gwdir DIR\n        run this program in DIR\n":      allHelp(),
		`\fB\-wdir, \-wd, \-gwdir DIR\fR`:                                    Manual(),
		`'*--report[write the job'\''s outcome there, as JSON]:FILE:_files'`: ZshCompletion(),
		`-l report -r -d 'write the job\'s outcome there, as JSON'`:          FishCompletion(),
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing", want)
		}
	}
	for line := range strings.SplitSeq(allHelp()+firstScreen(), "\n") {
		if len(line) > helpWidth {
			t.Errorf("too wide for a terminal: %s", line)
		}
	}
}

func TestBashCompletesAFlag(t *testing.T) {
	script := BashCompletion() + `COMP_WORDS=(tutti --keep-); COMP_CWORD=1; _tutti; echo "${COMPREPLY[@]}"`
	out, err := exec.Command(testenv.Tool(t, "bash"), "-c", script).Output()
	if err != nil || string(out) != "--keep-going --keep-daemons\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestTheFirstScreenIsShortAndTrue(t *testing.T) {
	text, _ := HelpText("tutti", "")
	if lines := strings.Count(text, "\n"); lines > 60 {
		t.Errorf("it has %d lines", lines)
	}
	for _, flag := range commonFlags() {
		if findOption(bare(strings.Fields(flag.head)[0])) == nil {
			t.Errorf("there is no %s", flag.head)
		}
	}

	for _, topic := range topics() {
		for _, example := range topic.examples {
			words, _ := splitWords(example.head)
			_, err := Parse(Input{Args: words[1:]})
			if words[1] == "pool" {
				_, err = ParsePool(Input{Args: words[2:]})
			}
			if err != nil {
				t.Errorf("%s: %v", example.head, err)
			}
		}
	}
}

func TestHelpOnATopic(t *testing.T) {
	for subject, want := range map[string]string{
		"hosts": "Hosts:\n", "MAPPING": "Placement:\n", "pool": "usage: tutti pool", "--map-by": "  --map-by, --mapby WHAT\n",
		"retries": "  --retries N\n",
	} {
		text, known := HelpText("tutti", subject)
		if !known || !strings.HasPrefix(text, want) || strings.Contains(text, "Common flags") {
			t.Errorf("%s: got %s", subject, text)
		}
	}
	if _, known := HelpText("tutti", "./app"); known {
		t.Error("a program is no topic")
	}
}

func TestMpirunsHelpHasEveryFlag(t *testing.T) {
	text, _ := HelpText("/usr/bin/mpiexec", "")
	words := strings.Fields(strings.ReplaceAll(text, ",", " "))
	for _, spelling := range allSpellings() {
		if !slices.Contains(words, spelling) {
			t.Errorf("%s is missing", spelling)
		}
	}
}
