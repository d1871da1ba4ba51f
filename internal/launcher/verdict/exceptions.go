package verdict

import (
	"iter"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/errscan"
	"tutti/internal/runtimes/framework"
)

// Raised holds the last exception of each rank that has printed one.
type Raised map[job.Proc]errscan.Exception

// RaisedBy asks a scanner about some ranks.
func RaisedBy(ranks iter.Seq[control.RankState], scanner *errscan.Scanner) Raised {
	raised := Raised{}
	for r := range ranks {
		if exception := scanner.ExceptionOf(r.Proc); exception.Text != "" {
			raised[r.Proc] = exception
		}
	}
	return raised
}

// isVictim tells a rank that has failed only because another process had ended.
func (r Raised) isVictim(proc job.Proc) bool { return r[proc].Loss != framework.NoLoss }

// endedBy reports whether a rank's exception is what ended it, and not one that it has only logged.
func (r Raised) endedBy(rank control.RankState) bool {
	const uncaught = 1 // Python's status
	exception, found := r[rank.Proc]
	return found && (exception.Fatal || rank.Exited && rank.Status == uncaught)
}

// Instigator returns the first rank that raised an exception of its own, if the culprit has only lost a connection.
func (v Verdict) Instigator() (first job.Proc, found bool) {
	if v.Announced || v.Failure.Proc == nil || !v.Raised.isVictim(*v.Failure.Proc) {
		return first, false
	}

	for r := range v.Ranks {
		isOwn := v.Raised.endedBy(r) && !v.Raised.isVictim(r.Proc)
		if isOwn && (!found || v.Raised[r.Proc].Order < v.Raised[first].Order) {
			first, found = r.Proc, true
		}
	}
	return first, found
}

// fatalException gives the one that has ended the culprit, if any.
func (v Verdict) fatalException() errscan.Exception {
	if v.Failure.Proc == nil {
		return errscan.Exception{}
	}

	for r := range v.Ranks {
		if r.Proc == *v.Failure.Proc && v.Raised.endedBy(r) {
			return v.Raised[r.Proc]
		}
	}
	return errscan.Exception{}
}

// WithException puts the culprit's exception in the failure's words, with any next step that it calls for.
func (v Verdict) WithException(kind job.Framework) job.Failure {
	failure, exception := *v.Failure, v.fatalException()
	if exception.Text == "" || v.Abort.Error != "" {
		return failure
	}

	failure.Message += ": " + exception.Text
	switch {
	case failure.Advice != "":
	case exception.Loss == framework.LostStore && v.rankZeroWasWell():
		failure.Advice = framework.StoreAdvice
	case kind == "":
		failure.Advice = framework.LaunchAdvice(exception.Text)
	}
	return failure
}

// rankZeroWasWell is true too if it was still there to be stopped.
func (v Verdict) rankZeroWasWell() bool {
	for r := range v.Ranks {
		if r.Proc == (job.Proc{Job: job.First}) {
			return r.Exited && r.Status == 0 && (r.Signal == 0 || r.Signal == syscall.SIGTERM)
		}
	}
	return false
}
