package jobfile

import (
	"context"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/signals"
)

// readerLimit is how long a write may wait for its reader once the sweep has been interrupted.
const readerLimit = time.Second

// FurtherSignals lists those that some lines want beside the usual ones.
func FurtherSignals(lines []Line) (all []syscall.Signal) {
	for _, line := range lines {
		all = append(all, line.furtherSignals...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// signalled gives each job what it would get as a launch of its own.
func (s *runner) signalled(signal launcher.Signal) {
	if signal.Suspends() {
		s.suspend()
		return
	}

	ending := signals.Ends(s.Rules, signal.Number)
	if ending && s.tally.interruption == nil {
		s.tally.interruption = job.Interrupted(signal.Number)
		s.interrupt(s.tally.interruption)
	}
	for q := range s.jobs {
		// A job that waits may be starting just now, and must then end too.
		if ending || q.running && signal.ReachesLaunch(q.furtherSignals) {
			q.offer(signal)
		}
	}
}

// offer drops a signal if as many as there are kinds still wait for the launch.
func (q *queued) offer(signal launcher.Signal) {
	select {
	case q.signals <- signal:
	default:
	}
}

// suspend stops the ranks and then this process. It holds the loop up on purpose, so that no job starts meanwhile.
func (s *runner) suspend() {
	stopping := map[*queued]chan struct{}{}
	for q := range s.jobs {
		if q.running {
			stopping[q] = make(chan struct{})
			q.offer(launcher.Signal{Signal: signals.Signal{Number: syscall.SIGTSTP}, Paused: stopping[q]})
		}
	}

	limit, cancel := context.WithTimeout(context.Background(), signals.PoolPauseLimit)
	defer cancel()
	for q, stopped := range stopping {
		select {
		case <-stopped:
		case <-q.returned:
		case <-limit.Done():
		}
	}

	s.Suspend()
	for q := range stopping {
		q.offer(launcher.Plain(syscall.SIGCONT))
	}
}

// awaitReader reports whether a write has ended. It gives up only after an interruption.
func awaitReader(interrupted context.Context, written <-chan struct{}) bool {
	select {
	case <-written:
		return true
	case <-interrupted.Done():
	}
	select {
	case <-written:
		return true
	case <-time.After(readerLimit):
		return false
	}
}
