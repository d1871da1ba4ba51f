package linger

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/sys/proc"
)

// Rank follows a rank's work from process to process. A process that ends with status 0 may leave an heir, which goes
// on with that work: the child of setsid, or an MPI program that it has started. The heir then gets the rank's signals,
// and gives it its status.
type Rank struct {
	search search

	mu      sync.Mutex
	current *proc.Process
	// missed holds the signals that have come since the current process ended.
	missed []syscall.Signal
	// stopped means that a signal which ends jobs has come, so that no heir is waited for.
	stopped bool

	used job.Usage
}

// Heritage says which processes may be a rank's heirs.
type Heritage struct {
	Table *proc.Table
	// Argv and Env are the rank's.
	Argv []string
	Env  job.Env
	// Grace is the most time that a program gets to reach MPI_Init.
	Grace time.Duration
	// KeepDaemons means that a process which has left the session is never an heir.
	KeepDaemons bool
}

// Follow begins with a rank's own process.
func Follow(own *proc.Process, heritage Heritage) *Rank {
	return &Rank{search: newSearch(heritage), current: own}
}

// Wait returns the status of the rank's last process. It calls succeeded with the pid of each heir.
func (r *Rank) Wait(succeeded func(pid int)) syscall.WaitStatus {
	for {
		status, used := r.current.Wait(), r.current.Usage()
		r.used = job.Usage{CPUTime: r.used.CPUTime + used.CPUTime, MaxRSS: max(r.used.MaxRSS, used.MaxRSS)}
		if status != 0 {
			return status
		}

		heir := r.search.heirOf(r.current, r.isStopped)
		if heir == nil {
			return status
		}
		succeeded(heir.PID)
		r.passTo(heir)
	}
}

func (r *Rank) isStopped() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stopped
}

func (r *Rank) passTo(heir *proc.Process) {
	r.mu.Lock()
	missed := r.missed
	r.current, r.missed = heir, nil
	r.mu.Unlock()

	for _, signal := range missed {
		r.deliver(heir, signal)
	}
}

// Signal signals the rank's present process and its group, but for the filters on its output.
func (r *Rank) Signal(signal syscall.Signal) {
	r.mu.Lock()
	target := r.current
	r.stopped = r.stopped || signal == syscall.SIGKILL || signals.IsEnding(signal)
	// SIGKILL is for every heir, even one that a process leaves as that signal is on its way.
	if signal == syscall.SIGKILL {
		r.miss(signal)
	}
	r.mu.Unlock()

	r.deliver(target, signal)
}

// deliver gives a signal that comes too late for a process to its heir, or keeps it until there is one.
func (r *Rank) deliver(target *proc.Process, signal syscall.Signal) {
	for !signalSparingFilters(target, signal) {
		r.mu.Lock()
		hasHeir := r.current != target
		target = r.current
		if !hasHeir {
			r.miss(signal)
		}
		r.mu.Unlock()

		if !hasHeir {
			return
		}
	}
}

// miss keeps one signal of each kind, as the kernel does. It is called with mu held.
func (r *Rank) miss(signal syscall.Signal) {
	r.missed = slices.DeleteFunc(r.missed, func(earlier syscall.Signal) bool { return earlier == signal })
	r.missed = append(r.missed, signal)
}

func hasEnded(process *proc.Process) bool {
	select {
	case <-process.Done():
		return true
	default:
		return false
	}
}

// Usage follows Wait, and covers all of the rank's processes.
func (r *Rank) Usage() job.Usage { return r.used }

// Last follows Wait, and returns the process that gave the status.
func (r *Rank) Last() *proc.Process { return r.current }
