package launcher

import (
	"tutti/internal/job"
	"tutti/internal/launcher/errscan"
	"tutti/internal/launcher/verdict"
	"tutti/internal/runtimes/framework"
)

// gatherEvidence also restates the failure by what the ranks have printed.
func (l *launcher) gatherEvidence() verdict.Verdict {
	v := verdict.Verdict{Result: l.core.Result(), Ranks: l.core.Ranks(), Labelled: l.command.Output.Label != ""}
	l.messages.Consult(func(s *errscan.Scanner) { v.Exceptions, v.Raised = s.Exceptions(), verdict.RaisedBy(v.Ranks, s) })

	if instigator, found := v.Instigator(); found {
		l.core.Reblame(instigator, "raised an exception")
		v.Result = l.core.Result()
	}

	culprit := v.Failure.Proc
	v.Diagnosis, v.Crash = l.messages.Diagnosis(culprit), l.crashes.take(v.Failure)
	if culprit == nil {
		return v
	}

	v.LastWords = l.messages.LastWords(*culprit)
	l.messages.Consult(func(s *errscan.Scanner) { v.Abort = s.AbortOf(*culprit) })
	l.core.Restate(verdict.Sharpen(v.WithException(l.command.Settings.Framework), v.Abort))
	v.Result = l.core.Result()
	return v
}

// markReflex marks the failure of a rank that has said that it lost a connection.
func (l *launcher) markReflex(event job.Event) job.Event {
	if event.Kind == job.Exited && (event.Code != 0 || event.Signal != 0) {
		l.messages.Consult(func(s *errscan.Scanner) { event.Reflex = s.ExceptionOf(event.Proc).Loss != framework.NoLoss })
	}
	return event
}
