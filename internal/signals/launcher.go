package signals

import (
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
)

// maxHeld is twice the number of kinds. Signals of one kind merge in the kernel too.
const maxHeld = 128

// Effect is what a launcher does about a signal.
type Effect uint8

const (
	// Nothing is left to do, since the agents have the signal, or may yet report that they have.
	Nothing Effect = iota
	// PassOn means that all agents are told to give it to their ranks.
	PassOn
	// Interrupt means that the user ends the job, so the ranks get the signal and the grace period.
	Interrupt
	// Evict means that the scheduler ends the job, and decides how long the ranks have.
	Evict
)

// Answer is a signal with its effect.
type Answer struct {
	Signal
	Effect Effect
}

// Launcher decides on the signals of one launch.
type Launcher struct {
	BreakIns BreakIns

	rules  job.SignalRules
	inStep bool
	// held is in the order of arrival, and so of release.
	held []Signal
	// reported holds when an agent last told of each signal.
	reported map[syscall.Signal]time.Time
	// warned means that the scheduler has sent SIGTERM, to the launcher or to the step.
	warned bool
	// stopped means that a scheduler's stop has been passed on, and no SIGCONT since.
	stopped bool
}

// NewLauncher is told whether the scheduler signals each of the launch's nodes by itself.
func NewLauncher(rules job.SignalRules, inStep bool) *Launcher {
	return &Launcher{rules: rules, inStep: inStep, reported: map[syscall.Signal]time.Time{}}
}

// Take decides on a signal to the launcher, or on an agent's report of one to its step.
func (l *Launcher) Take(signal Signal) Answer {
	if signal.Warns() {
		l.warned = true
	}
	if signal.Warns() && !l.owesWakeUp() {
		l.drop(syscall.SIGCONT)
	}

	switch {
	case signal.Source == FromStep:
		l.takeReport(signal)
	case signal.Source == FromScheduler && l.inStep:
		l.hold(signal)
		return Answer{signal, Nothing}
	}
	return l.answer(signal)
}

// owesWakeUp reports whether the launcher has stopped the ranks, or is about to.
func (l *Launcher) owesWakeUp() bool { return l.stopped || slices.ContainsFunc(l.held, Signal.stops) }

func (l *Launcher) takeReport(signal Signal) {
	l.reported[signal.Number] = signal.At
	if signal.Number != syscall.SIGCONT {
		l.drop(signal.Number)
		return
	}

	// As in the kernel, SIGCONT discards the stops that are pending. They would otherwise overtake it.
	l.held = slices.DeleteFunc(l.held, Signal.stops)
	// Only a node knows whether its SIGCONT came before or after a stop that was passed on.
	if !l.stopped {
		l.drop(syscall.SIGCONT)
	}
}

func (l *Launcher) hold(signal Signal) {
	isCopy := within(Window, l.reported[signal.Number], signal.At)
	if signal.Number == syscall.SIGCONT {
		isCopy = (isCopy || l.warned) && !l.owesWakeUp()
	}
	if !isCopy && len(l.held) < maxHeld {
		l.held = append(l.held, signal)
	}
}

func (l *Launcher) drop(number syscall.Signal) {
	l.held = slices.DeleteFunc(l.held, func(held Signal) bool { return held.Number == number })
}

func (l *Launcher) answer(signal Signal) Answer {
	switch {
	case signal.Source == FromScheduler && signal.stops():
		l.stopped = true
	case signal.Source != FromStep && signal.Number == syscall.SIGCONT:
		l.stopped = false
	}

	ends := Ends(l.rules, signal.Number)
	switch {
	case ends && signal.Source == FromUser:
		return Answer{signal, Interrupt}
	case ends:
		return Answer{signal, Evict}
	case signal.Source == FromStep:
		return Answer{signal, Nothing}
	}
	return Answer{signal, PassOn}
}

// Deadline returns when Release is next due, or zero.
func (l *Launcher) Deadline() time.Time {
	if len(l.held) == 0 {
		return time.Time{}
	}
	return l.held[0].At.Add(Hold)
}

// Release decides on the held signals that have turned out to be for the launcher alone.
func (l *Launcher) Release(now time.Time) (due []Answer) {
	for len(l.held) > 0 && !now.Before(l.Deadline()) {
		signal := l.held[0]
		l.held = l.held[1:]

		signal.At = now
		due = append(due, l.answer(signal))
	}
	return due
}

// Endings tells which of a launch's ending signals are news. Its zero value has seen none.
type Endings struct {
	// warnedAt is when the scheduler last sent SIGTERM, and interruptedAt when the user first sent an ending signal.
	warnedAt, interruptedAt time.Time
}

// MayBeEcho tells the signals that reach a launcher in the wake of a scheduler's SIGTERM, from a script's trap or from
// the command that holds the allocation. Any other shows that the user wants the job to end.
func MayBeEcho(number syscall.Signal) bool {
	return number == syscall.SIGTERM || number == syscall.SIGHUP
}

// Echoes reports whether a signal only follows from the scheduler's last SIGTERM.
func (e *Endings) Echoes(now time.Time, number syscall.Signal) bool {
	return MayBeEcho(number) && within(Window, e.warnedAt, now)
}

// Warn takes a scheduler's SIGTERM, which every node reports, and returns whether it is a new event.
func (e *Endings) Warn(now time.Time) bool {
	echo := e.Echoes(now, syscall.SIGTERM)
	e.warnedAt = now
	return !echo
}

// Interrupt takes an ending signal of the user's, and returns whether it is a new event.
func (e *Endings) Interrupt(now time.Time, number syscall.Signal) bool {
	if e.Echoes(now, number) || within(RepeatWindow, e.interruptedAt, now) {
		return false
	}
	if e.interruptedAt.IsZero() {
		e.interruptedAt = now
	}
	return true
}

// CutsGraceShort reports whether a signal of the user's kills ranks whose grace period began at some time. The signal
// that began it may have come by way of an agent, a moment before the launcher's own copy.
func CutsGraceShort(now time.Time, number syscall.Signal, began time.Time) bool {
	return number == syscall.SIGINT && !within(RepeatWindow, began, now)
}
