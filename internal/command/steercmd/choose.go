package steercmd

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"tutti/internal/command/visit"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// find waits for a tutti that has only just started, as in `tutti pool ... & tutti --pool $! app`.
func find(target diagnosis.Target) ([]status.Process, error) {
	const startLimit, pause = 10 * time.Second, 10 * time.Millisecond
	for end := time.Now().Add(startLimit); ; time.Sleep(pause) {
		found, err := status.Find(target)
		if err != nil || len(found) > 0 || !isStarting(target) || time.Now().After(end) {
			return found, err
		}
	}
}

// isStarting reports whether a target may be the pid of a tutti that began at about the same time as this process.
func isStarting(target diagnosis.Target) bool {
	const margin = 500 // in clock ticks, which makes 5 s
	pid, err := strconv.Atoi(target.ID)
	if err != nil || target.Means == diagnosis.OnlyBatchJob || pid == os.Getpid() {
		return false
	}

	named, _ := proc.Inspect(pid)
	own, _ := proc.Inspect(os.Getpid())
	return named.Born+margin > own.Born && proc.RunsThisProgram(pid)
}

// choose returns the one process that is meant, of those that the target names. It never guesses.
func (e errand) choose(found []status.Process) (status.Process, error) {
	byPID := func(p status.Process) bool { return e.Target.IsPIDOf(p.Origin) }
	if len(found) > 1 && slices.ContainsFunc(found, byPID) && e.Target.Means == diagnosis.PIDOrBatchJob {
		return status.Process{}, errOfBothKinds(e.Target)
	}

	if e.Action != status.Cancel || e.Target.Number > 0 {
		found = slices.DeleteFunc(found, func(p status.Process) bool { return p.Kind != diagnosis.OfPool })
	}
	switch len(found) {
	case 0:
		return status.Process{}, job.Errorf("%s is a launch, and not a pool", e.Target.ID).
			Advise("`tutti status` lists your pools")
	case 1:
		return found[0], nil
	}

	const maxNamed = 5
	var names []string
	for _, process := range found[:min(len(found), maxNamed)] {
		names = append(names, process.String())
	}
	const form = "%s stands for %d processes, among them %s"
	return status.Process{}, job.Errorf(form, e.Target.ID, len(found), strings.Join(names, ", ")).
		Advise("name one by its pid, on the machine that `tutti status %s` shows", e.Target.ID)
}

// checkIsNoBatchJob refuses a bare pid that is also a batch job in which this user has a tutti.
func checkIsNoBatchJob(target diagnosis.Target, process status.Process) error {
	if target.Means != diagnosis.PIDOrBatchJob || target.IsBatchJobOf(process.Origin) {
		return nil
	}

	batchJob, err := visit.Find(target)
	if err == nil {
		question := diagnosis.Question{Target: batchJob.Target}
		_, err = visit.Ask[diagnosis.Overview](batchJob, reexec.Status, question)
	}
	switch {
	case err == nil:
		return errOfBothKinds(target)
	case job.AsFailure(err).Cause == job.CauseInterrupted:
		return err
	}
	return nil
}

func errOfBothKinds(target diagnosis.Target) *job.Failure {
	return job.Errorf("%s is both the pid of a tutti on this machine and a batch job of yours", target.ID).
		Advise("write %v or %v", target.As(diagnosis.OnlyPID), target.As(diagnosis.OnlyBatchJob))
}
