package flux

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// fluxJob is one job, and the way to ask about it.
type fluxJob struct {
	id string
	// env leads to the instance that runs the job, or with inside to the one that the job is.
	env    job.Env
	inside bool
}

// ask runs a subcommand of flux job on it.
func (j fluxJob) ask(ctx context.Context, processes proc.Starter, args ...string) (string, error) {
	command := []string{"flux", "job"}
	if j.inside {
		command = []string{"flux", "--parent", "job"}
	}
	return subprocess.Query(ctx, processes, j.env, slices.Concat(command, args, []string{j.id})...)
}

// isOutOfTime allows for Flux's rounding any rest of a second up.
func (j fluxJob) isOutOfTime(ctx context.Context, processes proc.Starter) bool {
	answer, err := j.ask(ctx, processes, "timeleft")
	if err != nil {
		return false
	}
	seconds, err := strconv.Atoi(strings.TrimSpace(answer))
	return err == nil && seconds <= 1
}

// whyEnded allows for the signal of the time limit, which Flux sends before it has recorded the cause.
func (j fluxJob) whyEnded(ctx context.Context, processes proc.Starter) start.Reason {
	// By default Flux kills a task 5 s after its signal, and the verdict must come first.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()

	eventlog, _ := j.ask(ctx, processes, "eventlog", "--format=json") // With no answer, only the signal is known.
	reason := reasonIn(eventlog)
	if reason == start.OnlySignal() && j.isOutOfTime(ctx, processes) {
		return reasonFor("timeout")
	}
	return reason
}
