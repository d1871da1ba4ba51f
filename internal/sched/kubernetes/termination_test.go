package kubernetes

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"tutti/internal/sched/schedtest"
)

// recorded returns what a log that held some text holds after a verdict.
func recorded(t *testing.T, earlier, verdict string) string {
	t.Helper()
	path := schedtest.FileOf(t, "log", earlier)
	err := record(path, verdict)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(path)
	return string(text)
}

func TestAVerdictComesBeforeARanksOwnMessage(t *testing.T) {
	got := recorded(t, "diverged at step 7\n", "tutti: rank 1 failed\n")
	if want := "tutti: rank 1 failed\ndiverged at step 7\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongMessageKeepsItsStartAndWholeCharacters(t *testing.T) {
	long := strings.Repeat("é", maxMessage)
	for _, texts := range [][2]string{{"", "cause" + long}, {"", "causes" + long}, {long, "cause"}} {
		got := recorded(t, texts[0], texts[1])
		isCut := strings.HasPrefix(got, "cause") && strings.HasSuffix(got, "é...\n")
		if len(got) > 4096 || !isCut || !utf8.ValidString(got) {
			t.Errorf("got %d bytes, from %.10q to %q; want the start, cut to 4096", len(got), got, got[len(got)-10:])
		}
	}
}

func TestOnlyAPlainFileThatIsThereIsWritten(t *testing.T) {
	dir, target := t.TempDir(), schedtest.FileOf(t, "target", "mine")
	if os.Symlink(target, dir+"/link") != nil || unix.Mkfifo(dir+"/pipe", 0o600) != nil {
		t.Fatal("cannot make the link and the pipe")
	}

	for _, name := range []string{"missing", "link", "pipe"} {
		if record(dir+"/"+name, "verdict") == nil {
			t.Errorf("%s: got no error, want it left alone", name)
		}
	}
	files, _ := os.ReadDir(dir)
	text, _ := os.ReadFile(target)
	if len(files) != 2 || string(text) != "mine" {
		t.Errorf("got the files %v and the text %q, want no change", files, text)
	}
}
