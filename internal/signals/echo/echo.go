// Package echo tells when signals that came by different ways are one. Slurm signals each step of a job by itself, so
// a launcher and its agents may all hear of one event. It does no I/O and reads no clock.
//
// It is a pure core.
package echo

import (
	"slices"
	"syscall"
	"time"
)

const (
	// Window is how far apart Slurm's signals for one event may come.
	Window = 2 * time.Second
	// hold is how long a launcher waits to hear that its agents have a signal too.
	hold = time.Second
	// maxHeld is twice the number of kinds. Signals of one kind merge in the kernel too.
	maxHeld = 128
)

// Terms lets a node's ranks have one SIGTERM for each event. Slurm itself sends two at the time limit.
type Terms struct{ fromStep, fromLauncher time.Time }

// Admit reports whether a SIGTERM is news.
func (t *Terms) Admit(now time.Time, fromStep bool) bool {
	echoed := within(Window, t.fromStep, now)
	if !fromStep {
		t.fromLauncher = now
		return !echoed
	}
	t.fromStep = now
	return !echoed && !within(Window, t.fromLauncher, now)
}

func within(limit time.Duration, then, now time.Time) bool {
	return !then.IsZero() && now.Sub(then) < limit
}

// Holder keeps back the signals that Slurm sends to a launcher, until it is clear that the agents' step has not got
// them as well.
type Holder struct {
	held []held
	// reported holds when an agent last told of each signal.
	reported map[syscall.Signal]time.Time
}

type held struct {
	signal syscall.Signal
	until  time.Time
}

// Hold takes a signal to the launcher.
func (h *Holder) Hold(now time.Time, signal syscall.Signal) {
	if !within(hold, h.reported[signal], now) && len(h.held) < maxHeld {
		h.held = append(h.held, held{signal, now.Add(hold)})
	}
}

// Reported takes a signal to the agents' step.
func (h *Holder) Reported(now time.Time, signal syscall.Signal) {
	if h.reported == nil {
		h.reported = map[syscall.Signal]time.Time{}
	}
	h.reported[signal] = now
	h.held = slices.DeleteFunc(h.held, func(s held) bool { return s.signal == signal })
}

// Deadline returns when Release is next due, or zero.
func (h *Holder) Deadline() time.Time {
	if len(h.held) == 0 {
		return time.Time{}
	}
	return h.held[0].until
}

// Release returns the signals that have turned out to be for the launcher alone.
func (h *Holder) Release(now time.Time) (due []syscall.Signal) {
	for len(h.held) > 0 && !now.Before(h.held[0].until) {
		due = append(due, h.held[0].signal)
		h.held = h.held[1:]
	}
	return due
}
