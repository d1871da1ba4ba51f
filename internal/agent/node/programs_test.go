package node

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/sys/trust"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folderWithApp returns a new directory that holds a script named app.
func folderWithApp(t *testing.T, text string) string {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/app", []byte(text), 0o700))
	return dir
}

func TestAProgramIsFoundInTheFirstPlaceThatHasIt(t *testing.T) {
	places := make([]string, 4)
	for i := range places {
		places[i] = folderWithApp(t, "#!/bin/sh\n")
	}
	spec := job.Spec{Env: job.Env{"PATH=" + folderWithApp(t, "overridden")}, Dir: places[3]}
	app := job.App{Argv: []string{"app"}, Path: places[:1], Env: job.Env{"PATH=" + places[1]}, Dir: places[2]}

	var known programs
	for _, place := range places {
		got, err := known.find(spec, app)
		if err != nil || got.Path != place+"/app" {
			t.Errorf("got %q, %v, want it in %s", got.Path, err, place)
		}
		must(t, os.Remove(place+"/app"))
	}
	_, err := known.find(spec, app)
	if !errors.Is(err, unix.ENOENT) {
		t.Errorf("got %v", err)
	}
}

func TestEachFailureToStartHasItsStatusAndAdvice(t *testing.T) {
	script := folderWithApp(t, "#!/bin/sh\r\n") + "/app"
	for _, c := range []struct {
		name, path string
		err        error
		status     int
		want       string
	}{
		{"app", "", unix.ENOENT, 127, "cannot find app on n1|it is neither on PATH nor in the working directory"},
		{"./app", "", unix.ENOENT, 127, "cannot find ./app on n1"},
		{"app", script, unix.ENOENT, 126, "cannot run app on n1: its interpreter or loader is missing" +
			`|its first line names "/bin/sh\r"; save it with Unix line endings`},
		{"app", "", trust.ErrStranger, 126, "cannot run app on n1: another user controls it" +
			"|it is not on PATH; if you mean the one in the working directory, write ./app"},
		{"app", "", unix.EACCES, 126, "cannot run app on n1: permission denied" +
			"|check its permissions (chmod +x), and that its file system is not mounted noexec"},
		{"app", script, unix.EMFILE, 125, "cannot run app on n1: too many open files" +
			"|each rank takes 3 or 4 descriptors; raise the hard limit (ulimit -Hn)"},
		{"app", script, unix.ENOMEM, 125, "cannot run app on n1: cannot allocate memory" +
			"|the node is out of memory or processes; see ulimit -u"},
	} {
		got := StartFailure("n1", c.name, c.path, c.err)
		if strings.Join(got.Lines(), "|") != c.want || got.Status != c.status || got.Cause != job.CauseStart {
			t.Errorf("%v: got %+v", c.err, *got)
		}
	}
}
