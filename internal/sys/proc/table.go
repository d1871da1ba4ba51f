package proc

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Table owns every child of this process, adopted orphans included. There can be only one, since it
// waits for any child; its threads last as long as the process, as DieWithParent requires.
type Table struct {
	forks chan func(home topo.Set)
	// starting counts the calls of Start in progress. forkers, the threads that serve them, grows to match.
	starting, forkers atomic.Int32
	born              chan struct{}
	reaped            chan struct{}

	mu       sync.Mutex // held while reaping
	children map[int]*Process
	// strangers are the children that this process had before it was tutti, such as a shell's >(tee log).
	strangers map[int]bool
	// forking has an entry for each fork in progress, with the unknown children that have been reaped since it began.
	// Each is an orphan, or that fork's child, so quick that its pid was not yet recorded.
	forking map[*Process]map[int]exitRecord
	// endedOrphans holds the latest unknown children that have been reaped, since one may be claimed too late.
	endedOrphans []exitRecord
}

// ForkThreads is how many children can be started at once.
func ForkThreads() int { return min(runtime.NumCPU(), 8) }

// NewTable makes this process the subreaper of all that it starts.
func NewTable() (*Table, error) {
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	t := &Table{
		forks: make(chan func(topo.Set)), born: make(chan struct{}, 1), reaped: make(chan struct{}, 1),
		strangers: map[int]bool{}, children: map[int]*Process{}, forking: map[*Process]map[int]exitRecord{},
	}
	if hasChildren() {
		for _, info := range ownChildren() {
			t.strangers[info.PID] = true
		}
	}
	go t.reapLoop()
	return t, nil
}

func (t *Table) forkLoop() {
	runtime.LockOSThread()
	home, _ := Affinity(0)
	for fork := range t.forks {
		fork(home)
	}
}

// Start runs a command.
func (t *Table) Start(cmd Command) (*Process, error) {
	wanted := min(t.starting.Add(1), int32(ForkThreads()))
	defer t.starting.Add(-1)
	have := t.forkers.Load()
	grew := have < wanted && t.forkers.CompareAndSwap(have, have+1)
	if grew {
		go t.forkLoop()
	}

	p := newProcess(cmd, &t.mu)
	result := make(chan error, 1)
	t.forks <- func(home topo.Set) { result <- t.fork(cmd, p, home) }
	err := <-result
	if err != nil {
		return nil, err
	}
	notify(t.born)
	return p, nil
}

func (t *Table) fork(cmd Command, p *Process, home topo.Set) error {
	if len(cmd.CPUs) > 0 {
		// The child inherits this thread's mask. Binding it after the fork would be too late.
		err := SetAffinity(0, cmd.CPUs)
		if err != nil {
			return fmt.Errorf("bind to CPUs %v: %w", cmd.CPUs, err)
		}
		defer func() { _ = SetAffinity(0, home) }()
	}
	if len(cmd.Memory.Domains) > 0 {
		restore, err := cmd.Memory.apply()
		if err != nil {
			return err
		}
		defer restore()
	}

	t.mu.Lock()
	t.forking[p] = map[int]exitRecord{}
	t.mu.Unlock()

	pid, err := cmd.forkExec()

	t.mu.Lock()
	defer t.mu.Unlock()
	early, over := t.forking[p][pid]
	delete(t.forking, p)
	if err != nil {
		return err
	}
	p.PID = pid
	if over {
		t.endedOrphans = slices.DeleteFunc(t.endedOrphans, func(exit exitRecord) bool { return exit == early })
		p.end(early)
	} else {
		t.children[pid] = p
	}
	return nil
}

func (t *Table) reapLoop() {
	for {
		pid, err := peekChild(0)
		switch {
		case errors.Is(err, unix.ECHILD):
			<-t.born
		case err == nil:
			t.reap(pid)
		}
	}
}

// tickedTime reads the clock that ulimit -t goes by, while the process is not yet reaped.
func tickedTime(pid int) time.Duration {
	var ticked unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3), &ticked) // the id of its CPUCLOCK_PROF
	return time.Duration(ticked.Nano())
}

func (t *Table) reap(pid int) {
	defer notify(t.reaped)
	t.mu.Lock()
	defer t.mu.Unlock()

	exit := exitRecord{ticked: tickedTime(pid), at: now()}
	exit.last, _ = Inspect(pid)
	var usage syscall.Rusage
	pid, _ = syscall.Wait4(pid, &exit.status, syscall.WNOHANG, &usage)
	exit.used = job.Usage{CPUTime: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), MaxRSS: usage.Maxrss << 10}

	p := t.children[pid]
	delete(t.children, pid)
	delete(t.strangers, pid)
	switch {
	case p != nil:
		p.end(exit)
	case pid > 0:
		t.rememberOrphan(exit)
		for _, unknown := range t.forking {
			unknown[pid] = exit
		}
	}
}

// peekChild waits for a child to end, and leaves it unreaped.
func peekChild(flags int) (pid int, err error) {
	const pidOffset = 16 // unix.Siginfo does not name the field
	var info unix.Siginfo
	err = unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT|flags, nil)
	return int(*(*int32)(unsafe.Add(unsafe.Pointer(&info), pidOffset))), err
}

func hasChildren() bool {
	_, err := peekChild(unix.WNOHANG)
	return !errors.Is(err, unix.ECHILD)
}

func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
