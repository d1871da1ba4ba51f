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
func (s *Sweep) signalled(signal launcher.Signal) {
	if signal.Suspends() {
		s.suspend()
		return
	}

	ending := signals.Ends(s.options.Rules, signal.Number)
	if ending && s.tally.interruption == nil {
		s.tally.interruption = job.Interrupted(signal.Number)
		s.interrupt(s.tally.interruption)
		s.stop()
	}
	for _, a := range s.jobs {
		// A job that waits may be starting just now, and must then end too.
		if ending || a.running && signal.ReachesLaunch(a.furtherSignals) {
			a.offer(signal)
		}
	}
}

// offer drops a signal if as many as there are kinds still wait for the launch.
func (a *attempt) offer(signal launcher.Signal) {
	select {
	case a.signals <- signal:
	default:
	}
}

// suspend stops the ranks and then this process. It holds the loop up on purpose, so that no job starts meanwhile.
func (s *Sweep) suspend() {
	stopping := map[*attempt]chan struct{}{}
	for _, a := range s.jobs {
		if a.running {
			stopping[a] = make(chan struct{})
			a.offer(launcher.Signal{Signal: signals.Signal{Number: syscall.SIGTSTP}, Paused: stopping[a]})
		}
	}

	limit, cancel := context.WithTimeout(context.Background(), signals.PoolPauseLimit)
	defer cancel()
	for a, stopped := range stopping {
		select {
		case <-stopped:
		case <-a.returned:
		case <-limit.Done():
		}
	}

	s.options.Suspend()
	for a := range stopping {
		a.offer(launcher.Plain(syscall.SIGCONT))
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
