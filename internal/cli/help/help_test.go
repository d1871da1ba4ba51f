package help

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tutti/internal/cli"
	"tutti/test/testenv"
)

func TestVersionNamesOtherLaunchersOnlyUnderTheirName(t *testing.T) {
	own := Version("/bin/tutti", nil)
	if own != "tutti "+cli.Release+"\n" {
		t.Errorf("got %q", own)
	}

	foreign := Version("/bin/mpirun", nil)
	if foreign != "mpirun (tutti) "+cli.Release+"\nMPI found on PATH: none\n" {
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

func TestBashCompletesTheFlagsOfShowAndLeavesItsFileToTheShell(t *testing.T) {
	script := BashCompletion() + `COMP_CWORD=2
		for typed in --h ca; do COMP_WORDS=(tutti show $typed); _tutti; echo "${COMPREPLY[@]}"; done`
	out, err := exec.Command(testenv.Tool(t, "bash"), "-c", script).Output()
	if err != nil || string(out) != "--html\n\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestTheFirstScreenIsShortAndTrue(t *testing.T) {
	text, _ := Text("tutti", "")
	if lines := strings.Count(text, "\n"); lines > 60 {
		t.Errorf("it has %d lines", lines)
	}
	for _, flag := range texts().Flags {
		if !slices.Contains(spellings(), strings.Fields(flag.Head)[0]) {
			t.Errorf("there is no %s", flag.Head)
		}
	}

	for _, topic := range topics() {
		for _, example := range topic.Examples {
			_, err := cli.ParseLine(cli.Input{}, example.Head)
			if args, isPool := strings.CutPrefix(example.Head, "tutti pool "); isPool {
				_, err = cli.ParsePool(cli.Input{Args: strings.Fields(args)})
			}
			if err != nil {
				t.Errorf("%s: %v", example.Head, err)
			}
		}
	}
}

func TestHelpOnATopic(t *testing.T) {
	for subject, want := range map[string]string{
		"hosts": "Hosts:\n", "MAPPING": "Placement:\n", "pool": "usage: tutti pool", "--map-by": "  --map-by, --mapby WHAT\n",
		"retries": "  --retries N\n",
	} {
		text, known := Text("tutti", subject)
		if !known || !strings.HasPrefix(text, want) || strings.Contains(text, "Common flags") {
			t.Errorf("%s: got %s", subject, text)
		}
	}
	if _, known := Text("tutti", "./app"); known {
		t.Error("a program is no topic")
	}
}

func TestMpirunsHelpHasEveryFlag(t *testing.T) {
	text, _ := Text("/usr/bin/mpiexec", "")
	words := strings.Fields(strings.ReplaceAll(text, ",", " "))
	for _, spelling := range spellings() {
		if !slices.Contains(words, spelling) {
			t.Errorf("%s is missing", spelling)
		}
	}
}
