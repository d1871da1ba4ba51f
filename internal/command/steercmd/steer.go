// Package steercmd is `tutti cancel`, `tutti drain` and the flag --pool. They reach a process only through its socket,
// and signal none, so a wrong id can harm nothing.
package steercmd

import (
	"errors"
	"fmt"
	"os"
	"time"

	"tutti/internal/cli"
	"tutti/internal/cli/help"
	"tutti/internal/command/visit"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/sys/reexec"
)

// endLimit is how long cancel waits for the end. It covers the default grace period, and the clean-up after it.
const endLimit = 30 * time.Second

// errand is an action and its target, as it travels to a node of a batch job.
type errand struct {
	Action status.Action
	Target diagnosis.Target
}

// outcome is what a node that has the target says of an errand.
type outcome struct{ Failure *job.Failure }

// Main carries out the subcommand that has an action's name.
func Main(action status.Action, args []string) error {
	asked, err := cli.ParseSteering(action, args)
	if err != nil {
		return err
	}
	if asked.Help {
		text, _ := help.Text(os.Args[0], string(action))
		_, err = fmt.Print(text)
		return err
	}

	e := errand{Action: action, Target: asked.Target}
	found, err := find(e.Target)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return e.runInBatchJob()
	}

	process, err := e.choose(found)
	if err != nil {
		return err
	}
	err = checkIsNoBatchJob(e.Target, process)
	if err != nil {
		return err
	}
	return e.run(process)
}

func (e errand) runInBatchJob() error {
	batchJob, err := visit.Find(e.Target)
	if err != nil {
		return err
	}

	e.Target = batchJob.Target
	outcomes, err := visit.Ask[outcome](batchJob, reexec.Steer, e)
	if errors.Is(err, visit.ErrCutOff) && batchJob.HasEnded() {
		return nil // What was steered was the script's last command, and the visitor has ended with the job.
	}
	if err != nil || outcomes[0].Failure == nil {
		return err
	}
	return outcomes[0].Failure
}

// AnswerVisitor runs an errand for a caller on another machine.
func AnswerVisitor(args []string) error {
	return visit.Receive(args, func(e errand) ([]outcome, error) {
		found, err := status.Find(e.Target)
		if len(found) == 0 {
			return nil, err
		}

		process, err := e.choose(found)
		if err == nil {
			err = e.run(process)
		}
		return []outcome{{job.AsFailure(err)}}, nil
	})
}

func (e errand) run(process status.Process) error {
	_, err := process.Tell(status.Order{Action: e.Action, Number: e.Target.Number})
	if e.Action != status.Cancel {
		return err
	}

	endedAtOnce := e.Target.Number == 0 && errors.Is(err, status.ErrEnded)
	if err != nil && !endedAtOnce {
		return err
	}
	return awaitEnd(process, e.Target.Number, endLimit)
}

// awaitEnd polls, so that any number of callers can wait without keeping the process from answering others.
func awaitEnd(process status.Process, number int, limit time.Duration) error {
	const maxPause = 250 * time.Millisecond
	end := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; time.Now().Before(end); pause = min(2*pause, maxPause) {
		if hasEnded(process, number) {
			return nil
		}
		time.Sleep(pause)
	}

	name := process.String()
	if number > 0 {
		name = "job " + diagnosis.JobID(process.PID, number)
	}
	failure := job.Errorf("%s has been told to end, but still runs after %v", name, limit)
	failure.Cause, failure.Status = job.CauseTimeLimit, job.StatusTimeLimit
	return failure.Advise("it may be saving its work; `tutti status` shows it until it has ended")
}

func hasEnded(process status.Process, number int) bool {
	if number == 0 {
		return process.HasExited()
	}
	receipt, err := process.Tell(status.Order{Action: status.Watch, Number: number})
	return receipt.Ended || errors.Is(err, status.ErrEnded)
}
