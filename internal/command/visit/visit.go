// Package visit runs a part of tutti on a node of a batch job, for a caller on another machine.
package visit

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"tutti/internal/command/catch"
	"tutti/internal/command/schedulers"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// Job is a batch job that runs.
type Job struct {
	// Target names it by its plain number, which no node takes for a pid.
	Target diagnosis.Target

	hosts     []string
	scheduler sched.Visitor
	config    start.Config
}

// Find is for a target that names nothing on this machine, as its error says.
func Find(target diagnosis.Target) (Job, error) {
	if target.Means == diagnosis.OnlyPID {
		return Job{}, job.Errorf("%s is no tutti of yours on this machine", target.ID).
			Advise("`tutti status` lists them")
	}
	ctx, release := catch.UntilSignalled()
	defer release()

	j := Job{
		Target: target.As(diagnosis.OnlyBatchJob), scheduler: schedulers.All().Visitor(),
		config: start.Config{Processes: proc.Alone{}, Binary: reexec.Self(), Env: os.Environ()},
	}
	var err error
	j.Target.ID, j.hosts, err = j.scheduler.FindJob(ctx, j.config, target.ID)
	return j, err
}

// Scheduler names the one whose job it is.
func (j Job) Scheduler() string { return j.scheduler.Profile().Name }

// HasEnded asks the scheduler again.
func (j Job) HasEnded() bool {
	_, err := Find(j.Target)
	return err != nil && job.AsFailure(err).Cause != job.CauseInterrupted
}

// ErrCutOff means that the far end began its work, and did not finish its answer.
var ErrCutOff = errors.New("was cut off")

// Ask goes from node to node, until a role of tutti's has answers there. A batch script's launchers are on the first.
func Ask[Answer, Request any](j Job, role string, request Request) (answers []Answer, err error) {
	err = Follow(context.Background(), j, role, request, func(first []Answer) bool {
		answers = first
		return false
	})
	return answers, err
}

// Follow is Ask that asks again each time that take returns true, until there is no answer. All that takes one step.
func Follow[Answer, Request any](
	ctx context.Context, j Job, role string, request Request, take func([]Answer) bool,
) error {
	const maxNodes = 16
	signalled, release := catch.UntilSignalled()
	defer release()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(signalled, func() { cancel(context.Cause(signalled)) })()

	encoded, _ := json.Marshal(request)
	for _, host := range j.hosts[:min(len(j.hosts), maxNodes)] {
		far, err := j.scheduler.Visit(ctx, j.config, j.Target.ID, host, []string{role, string(encoded)})
		if err != nil {
			return err
		}

		found, err := converse(ctx, far, take)
		_ = far.Close()
		if err != nil {
			return fmt.Errorf("the answer from %s %w", host, ErrCutOff)
		}
		if found {
			return nil
		}
	}

	if len(j.hosts) > maxNodes {
		const form = "no tutti runs on the first %d nodes of %s job %s"
		return job.Errorf(form, maxNodes, j.Scheduler(), j.Target.ID).
			Advise("run this on the node where it was started")
	}
	return job.Errorf("no tutti runs in %s job %s", j.Scheduler(), j.Target.ID)
}

// converse asks for each further answer with an empty line, and reports whether there was any.
func converse[Answer any](ctx context.Context, far io.ReadWriteCloser, take func([]Answer) bool) (bool, error) {
	for found := false; ; found = true {
		answers, err := sched.ReadAnswers[Answer](ctx, far)
		if err != nil || len(answers) == 0 {
			return found, err
		}
		if !take(answers) {
			return true, nil
		}
		_, _ = io.WriteString(far, "\n") // If that fails, so does the next read.
	}
}

// Receive is the far end of Ask and Follow. It ends with its stdin, and so with its caller, however that ends.
func Receive[Answer, Request any](args []string, answer func(Request) ([]Answer, error)) error {
	var request Request
	err := json.Unmarshal([]byte(strings.Join(args, "")), &request)
	if err != nil {
		return err
	}
	fmt.Print(bootstrap.Report{Node: bootstrap.AnyNode, Word: bootstrap.SaysAgent})

	caller := bufio.NewScanner(os.Stdin)
	for wanted := true; wanted; wanted = caller.Scan() {
		answers, err := answer(request)
		if err == nil {
			err = json.NewEncoder(os.Stdout).Encode(answers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
