// Package visit runs a part of tutti on a node of a batch job, for a caller on another machine.
package visit

import (
	"encoding/json"
	"errors"
	"fmt"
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
func Ask[Answer, Request any](j Job, role string, request Request) ([]Answer, error) {
	const maxNodes = 16
	ctx, release := catch.UntilSignalled()
	defer release()

	encoded, _ := json.Marshal(request)
	for _, host := range j.hosts[:min(len(j.hosts), maxNodes)] {
		printed, err := j.scheduler.Visit(ctx, j.config, j.Target.ID, host, []string{role, string(encoded)})
		if err != nil {
			return nil, err
		}

		var answers []Answer
		err = json.Unmarshal(printed, &answers)
		if err != nil {
			return nil, fmt.Errorf("the answer from %s %w", host, ErrCutOff)
		}
		if len(answers) > 0 {
			return answers, nil
		}
	}

	if len(j.hosts) > maxNodes {
		const form = "no tutti runs on the first %d nodes of %s job %s"
		return nil, job.Errorf(form, maxNodes, j.Scheduler(), j.Target.ID).
			Advise("run this on the node where it was started")
	}
	return nil, job.Errorf("no tutti runs in %s job %s", j.Scheduler(), j.Target.ID)
}

// Receive is the far end of Ask.
func Receive[Answer, Request any](args []string, answer func(Request) ([]Answer, error)) error {
	var request Request
	err := json.Unmarshal([]byte(strings.Join(args, "")), &request)
	if err != nil {
		return err
	}
	fmt.Print(bootstrap.Report{Node: bootstrap.AnyNode, Word: bootstrap.SaysAgent})

	answers, err := answer(request)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(answers)
}
