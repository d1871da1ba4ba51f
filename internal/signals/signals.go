// Package signals decides who gets a signal, and by when. It is a pure core. Taps and witnesses only observe, and the
// launcher, the agents and the pool carry out its answers.
//
// Each rank must get each signal once. The difficulty is that one event can reach tutti at several places, in any
// order, and can reach the ranks without tutti's help:
//
//	sender                     reaches                          who tells the ranks
//	kill                       the launcher                     the launcher, through all agents
//	a terminal                 the launcher's process group     the launcher, for the ranks outside that group
//	a scheduler such as PBS    every process on a node          the launcher, for the nodes that it has missed
//	a scheduler, to a script   the launcher                     the launcher, after Hold
//	a scheduler, to a step     each node's keeper or task,      each agent, for its own node, unless the agent was
//	                           and perhaps their descendants    reached too
//
// A tap tells a scheduler's signals from all others by their sender. A witness is a process that is placed as some
// ranks are, and so gets what they get. These are the rules, each with the type that applies it:
//
//  1. The user's signal is passed on at once. A scheduler's signal to the launcher is held back if the agents are in
//     a step, and dropped if one of them reports the same. An agent's report is never passed on, because every node
//     gets its own copy. SIGCONT is dropped without a report once the scheduler has sent SIGTERM, since a scheduler
//     that ends a job wakes all its steps, however late. One that follows a held or passed stop is never dropped,
//     and the step's discards the stops that are still held. (Launcher)
//  2. If the two are so far apart that the held signal is passed on after all, each node drops whichever copy it gets
//     second. So a scheduler's signals of one kind to the launcher and to the step are one within Window. (Node)
//  3. A node sends nothing to ranks that have the signal already. That is so for those in a process group to which it
//     went, for all that were there when the node's witness saw it, and for all if it is the step's and the scheduler
//     has ever signalled the agent itself. (Node, Witnessed)
//  4. A scheduler's SIGTERM is one with any other SIGTERM within Window, since a scheduler may send two and a script's
//     trap may add a third. The same goes for the SIGHUP that follows it to a launcher. Two signals of the user's are
//     one only within RepeatWindow. (Node, Endings)
//  5. An ending signal of the user's starts the grace period. After a scheduler's, the scheduler decides how long the
//     ranks have, unless the user has stated a grace period. That holds even if it kills the launcher, whose agents
//     therefore wait Window for their own SIGTERM before they kill their ranks. (Launcher, Orphan)
//  6. A pool gives a signal to its command, or to the jobs which that has left, unless its witness shows that they
//     have it. Each job's launcher then applies the rules above. (Pool)
//
// The rules rest on the windows below. Where a machine is slower than those allow, a rank gets a signal twice rather
// than not at all.
package signals

import (
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
)

const (
	// Window is how far apart the copies of one signal of a scheduler's may reach tutti.
	Window = 2 * time.Second
	// Hold is how long a launcher waits to hear that its agents have a scheduler's signal too.
	Hold = time.Second
	// ReportSpread is how far apart a pool's daemons may report one signal of a scheduler's.
	ReportSpread = time.Second
	// RepeatWindow is the time within which the user's signals count as one, since timeout(1) sends each twice.
	RepeatWindow = 10 * time.Millisecond

	// WitnessSkew is how long after tutti a witness may learn of a signal.
	WitnessSkew = 100 * time.Millisecond
	// BusyWitnessSkew is that time for the witness of a step's tasks or of a pool, which runs among busy ranks.
	BusyWitnessSkew = 250 * time.Millisecond
	// WitnessMemory is how long before tutti a witness may have learnt of a signal.
	WitnessMemory = time.Second
	// StepSkew is how long a scheduler that signals every process may take to get from a keeper to its agent.
	StepSkew = 250 * time.Millisecond
	// CancelSkew is how long it may take to get from a rank to its agent. The news of the rank's death is held back
	// that long, so that it does not hide that the job was cancelled.
	CancelSkew = 200 * time.Millisecond

	// KillTime is how long after its SIGTERM a scheduler may take to kill the launcher. Agents keep output back
	// meanwhile, since what is on its way would be lost.
	KillTime = time.Second
	// CatchersLimit is how long the children of dead ranks may go on handling a signal that has no deadline.
	CatchersLimit = 5 * time.Minute
	// PauseLimit is how long SIGTSTP may take to reach the agents before the launcher stops itself regardless.
	PauseLimit = time.Second
	// PoolPauseLimit is that time for a pool, which waits for the launchers of its jobs.
	PoolPauseLimit = 2 * PauseLimit
)

// Source is the way by which a signal has reached tutti.
type Source uint8

const (
	// FromUser stands for every sender but a scheduler that a tap recognises. tutti's own signals count as the user's.
	FromUser Source = iota
	// FromScheduler means that the scheduler has sent it to the launcher, or to its pool.
	FromScheduler
	// FromStep means that the scheduler has sent it to the agents' step, in which each node gets its own copy.
	FromStep
)

// Signal is what is known of one when it arrives somewhere.
type Signal struct {
	Number syscall.Signal
	Source Source
	// ToGroup means that it went to the whole process group of the terminal, of a step's tasks or of a pool.
	ToGroup bool
	At      time.Time
}

// IsEnding reports whether a signal ends a job by default.
func IsEnding(number syscall.Signal) bool {
	switch number {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP:
		return true
	}
	return false
}

// Ends reports whether a signal ends a job that has these rules.
func Ends(rules job.SignalRules, number syscall.Signal) bool {
	isEnding := IsEnding(number) || slices.Contains(rules.Ending, number)
	return isEnding && !slices.Contains(rules.ForwardOnly, number)
}

// Usual lists the signals that a launcher heeds without being asked to.
func Usual() []syscall.Signal {
	return []syscall.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGTSTP, syscall.SIGTTIN,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU,
	}
}

// Suspends reports whether tutti is to stop its job and then itself. A scheduler stops all processes by itself.
func (s Signal) Suspends() bool {
	return s.Source == FromUser && (s.Number == syscall.SIGTSTP || s.Number == syscall.SIGTTIN)
}

func (s Signal) stops() bool {
	return s.Number == syscall.SIGTSTP || s.Number == syscall.SIGTTIN || s.Number == syscall.SIGTTOU
}

// Warns reports whether the signal is a scheduler's notice that it may kill the job, at a time of its own choice.
func (s Signal) Warns() bool { return s.Source != FromUser && s.Number == syscall.SIGTERM }

// within is false for a zero time, which stands for never.
func within(limit time.Duration, then, now time.Time) bool {
	return !then.IsZero() && now.Sub(then) < limit
}
