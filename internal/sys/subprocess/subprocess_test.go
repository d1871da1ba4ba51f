package subprocess

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

func run(t *testing.T, script string) *Helper {
	t.Helper()
	cmd := proc.Command{Path: "/bin/sh", Argv: []string{"sh", "-c", script}, Env: os.Environ()}
	h, err := Start(proc.Alone{}, cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Kill)
	return h
}

func TestAHelperStillAnswersOnceItsStdinIsClosed(t *testing.T) {
	h := run(t, "cat; echo goodbye")
	info, _ := proc.Inspect(h.PID)
	if info.Session != h.PID {
		t.Errorf("process %d is in session %d", h.PID, info.Session)
	}

	_, _ = io.WriteString(h, "hello\n")
	h.CloseStdin()
	got, err := io.ReadAll(h)
	if err != nil || string(got) != "hello\ngoodbye\n" {
		t.Errorf("got %q, %v", got, err)
	}
	unaided := h.End(t.Context(), time.Minute)
	if !unaided || h.Outcome() != 0 {
		t.Errorf("it %s", job.Fate(h.Outcome()))
	}
}

func TestOnlyTheEndOfStderrIsKept(t *testing.T) {
	h := run(t, `{ printf '%05000d\n' 0; seq 100; echo; } >&2`)
	<-h.heard
	h.End(t.Context(), time.Minute)

	lines := h.LastLines()
	if len(lines) < 32 || len(lines) > 33 {
		t.Fatalf("got %q", lines)
	}
	for i, line := range lines {
		if line != strconv.Itoa(101-len(lines)+i) {
			t.Errorf("line %d is %q", i, line)
		}
	}
}

func TestLastWordsSayWhyAHelperEnded(t *testing.T) {
	for script, want := range map[string]string{
		`printf 'first\n  last' >&2; exit 1`: "last",
		`printf 'a\033b\n' >&2`:              `"a\x1bb"`,
		`exit 3`:                             "the command exited with status 3",
		`echo noise >&2; kill -9 $$`:         "the command was killed by SIGKILL",
	} {
		h := run(t, script)
		<-h.heard
		h.End(t.Context(), time.Minute)
		if h.LastWords() != want {
			t.Errorf("%s: got %q, want %q", script, h.LastWords(), want)
		}
	}
}

func TestAHelperThatLingersIsKilled(t *testing.T) {
	h := run(t, "exec sleep 600")
	unaided := h.End(t.Context(), time.Millisecond)
	if unaided || h.Wait().Signal() != syscall.SIGKILL {
		t.Errorf("it %s", job.Fate(h.Wait()))
	}
}

func TestAQueryGivesTheAnswerOrWhyThereIsNone(t *testing.T) {
	env := job.Env{"PATH=/usr/bin:/bin", "WORD=harp"}
	for want, argv := range map[string][]string{
		"harp|<nil>":              {"sh", "-c", "printf $WORD"},
		"half|sh failed: no more": {"sh", "-c", "printf half; echo no more >&2; exit 1"},
		"|cannot run tutti-absent: no such file or directory": {"tutti-absent"},
	} {
		answer, err := Query(t.Context(), proc.Alone{}, env, argv...)
		got := fmt.Sprint(answer, "|", err)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAQueryEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	_, err := Query(ctx, proc.Alone{}, os.Environ(), "sleep", "600")
	if err == nil || err.Error() != "sleep failed: the command was killed by SIGKILL" {
		t.Errorf("got %v", err)
	}
}

func TestLastWordsOutliveTheirDeadline(t *testing.T) {
	stderr, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	defer theirs.Close()
	_, _ = theirs.WriteString("no route\n")
	_ = stderr.SetReadDeadline(time.Now())

	h := &Helper{stderr: stderr, heard: make(chan struct{})}
	h.collectStderr()
	if !slices.Equal(h.LastLines(), []string{"no route"}) {
		t.Errorf("it kept %q", h.LastLines())
	}
}
