package alloc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// hangIn makes one of a scheduler's commands hang, and cancels the returned context once it does.
// The function checks that the command has gone.
func hangIn(t *testing.T, env job.Env, name string, cause error) (context.Context, func()) {
	t.Helper()
	started := filepath.Join(t.TempDir(), "started")
	err := syscall.Mkfifo(started, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	standIn(t, env, name, "echo $$ >"+started+"; exec /bin/sleep 600")

	ctx, cancel := context.WithCancelCause(t.Context())
	pids := make(chan int, 1)
	go func() {
		text, _ := os.ReadFile(started)
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		pids <- pid
		cancel(cause)
	}()

	return ctx, func() {
		t.Helper()
		pid := <-pids
		if _, alive := proc.Inspect(pid); alive {
			t.Errorf("got %s still running as process %d, want it killed", name, pid)
		}
	}
}

func standIn(t *testing.T, env job.Env, name, script string) {
	t.Helper()
	err := os.WriteFile(filepath.Join(env.Get("PATH"), name), []byte("#!/bin/sh\n"+script+"\n"), 0o700)
	if err != nil {
		t.Fatal(err)
	}
}

func TestAContextEndsEachQuestionToAScheduler(t *testing.T) {
	for _, name := range []string{"squeue", "sinfo", "srun", "flux"} {
		t.Run(name, func(t *testing.T) {
			env := answering(t, "7|far[1-3]|N/A|N/A|N/A|N/A|N/A|", "far1 host1 4 1 4")
			if name == "flux" {
				env = job.Env{"FLUX_URI=local:///absent", "PATH=" + t.TempDir()}
			}
			cause := errors.New("interrupted")
			ctx, expectGone := hangIn(t, env, name, cause)

			_, err := known().FindCluster(ctx, commandOf(env, job.Automatic, bare("host1")), proc.Alone{})
			if !errors.Is(err, cause) {
				t.Errorf("got %v, want the context's cause", err)
			}
			expectGone()
		})
	}
}

func TestAContextEndsTheQuestionForWithdrawnNodes(t *testing.T) {
	env := answering(t, "7|far[1-3]|N/A|N/A|N/A|N/A|N/A|", "")
	c := expect(t, commandOf(env, job.Automatic), "slurm, far1:4, far2:4, far3:4")
	ctx, expectGone := hangIn(t, env, "squeue", errors.New("interrupted"))

	if got := c.Withdrawn(ctx, start.Config{Processes: proc.Alone{}, Env: env}); got != nil {
		t.Errorf("got %q, want no node withdrawn", got)
	}
	expectGone()
}
