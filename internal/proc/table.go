// Package proc starts, binds, signals and reaps processes, and finds the ones that they leave behind.
package proc

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tutti/internal/topo"
)

// Command describes a process to start.
type Command struct {
	Path string
	Argv []string
	Env  []string
	Dir  string
	// Files become the child's descriptors 0, 1, 2 and so on.
	Files []uintptr
	// CPUs, unless empty, is the mask under which the child starts.
	CPUs   topo.Set
	Memory MemoryPolicy
	// Group is the process group to join. Zero makes the child the leader of a new one.
	Group int
	// Session detaches the child from the terminal.
	Session bool
	// DieWithParent has the kernel kill the child should this process die.
	DieWithParent bool
	// Helper marks a process of tutti's own, which Sweep leaves alone.
	Helper bool
}

// Process is a child that a Table started.
type Process struct {
	PID     int
	table   *Table
	leader  bool
	helper  bool
	done    chan struct{}
	outcome syscall.WaitStatus
}

// Table owns every child of this process, adopted orphans included. There can be only one, since it
// waits for any child; its threads last as long as the process, as DieWithParent requires.
type Table struct {
	forks chan func(home topo.Set)
	// starting counts the calls of Start in progress. forkers, the threads that serve them, grows to match.
	starting, forkers atomic.Int32
	born              chan struct{}
	reaped            chan struct{}
	forking           sync.RWMutex // read-held from a fork until its pid is in children
	// strangers are the children that this process had before it was tutti, such as a shell's >(tee log).
	strangers map[int]bool

	mu       sync.Mutex // held while reaping, so that a child's pid cannot be reused under it
	children map[int]*Process
}

// ForkThreads is how many children can be started at once.
func ForkThreads() int { return min(runtime.NumCPU(), 8) }

// NewTable makes this process the subreaper of all that it starts.
func NewTable() (*Table, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	t := &Table{
		forks: make(chan func(topo.Set)), born: make(chan struct{}, 1), reaped: make(chan struct{}, 1),
		strangers: map[int]bool{}, children: map[int]*Process{},
	}
	if hasChildren() {
		for _, info := range snapshot() {
			if info.Parent == os.Getpid() {
				t.strangers[info.PID] = true
			}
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

// Start runs a command. Its error wraps the errno of the step that failed.
func (t *Table) Start(cmd Command) (*Process, error) {
	p := &Process{table: t, leader: cmd.Group == 0, helper: cmd.Helper, done: make(chan struct{})}
	result := make(chan error, 1)
	defer t.starting.Add(-1)
	if wanted, have := t.starting.Add(1), t.forkers.Load(); have < min(wanted, int32(ForkThreads())) && t.forkers.CompareAndSwap(have, have+1) {
		go t.forkLoop()
	}
	t.forks <- func(home topo.Set) { result <- t.fork(cmd, p, home) }
	if err := <-result; err != nil {
		return nil, err
	}
	notify(t.born)
	return p, nil
}

func (t *Table) fork(cmd Command, p *Process, home topo.Set) error {
	if len(cmd.CPUs) > 0 {
		// The child inherits this thread's mask. Binding it after the fork would be too late.
		if err := SetAffinity(0, cmd.CPUs); err != nil {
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
	sys := &syscall.SysProcAttr{Setsid: cmd.Session, Setpgid: !cmd.Session, Pgid: cmd.Group}
	if cmd.DieWithParent {
		sys.Pdeathsig = syscall.SIGKILL
	}
	t.forking.RLock()
	defer t.forking.RUnlock()
	pid, err := syscall.ForkExec(cmd.Path, cmd.Argv, &syscall.ProcAttr{Dir: cmd.Dir, Env: cmd.Env, Files: cmd.Files, Sys: sys})
	if err != nil {
		return err
	}
	p.PID = pid
	t.mu.Lock()
	defer t.mu.Unlock()
	t.children[pid] = p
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

func (t *Table) reap(pid int) {
	t.mu.Lock()
	if t.children[pid] == nil {
		// Either an orphan, or a child so quick that its pid is not recorded yet.
		t.mu.Unlock()
		t.forking.Lock()
		t.mu.Lock()
		t.forking.Unlock()
	}
	var status syscall.WaitStatus
	got, _ := syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
	p := t.children[got]
	delete(t.children, got)
	delete(t.strangers, got)
	t.mu.Unlock()
	notify(t.reaped)
	if p == nil {
		return
	}
	p.outcome = status
	close(p.done)
}

// peekChild returns a child that has ended, and leaves it unreaped.
func peekChild(flags int) (int, error) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT|flags, nil)
	// si_pid opens the union that follows three ints and their padding.
	return int(*(*int32)(unsafe.Add(unsafe.Pointer(&info), 16))), err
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

// Done is closed once the process has been reaped.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the process ended.
func (p *Process) Wait() syscall.WaitStatus {
	<-p.done
	return p.outcome
}

// Signal signals the process and the rest of its group. In a group that it only joined, which is the
// launcher's, just its own descendants get the signal with it. After its end this does nothing.
func (p *Process) Signal(signal syscall.Signal) {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	if p.table.children[p.PID] != p {
		return
	}
	group, _ := unix.Getpgid(p.PID)
	if p.leader {
		_ = unix.Kill(-p.PID, signal)
	} else {
		for _, info := range descendants(p.PID) {
			if info.Group == group {
				_ = unix.Kill(info.PID, signal)
			}
		}
	}
	if group != p.PID || !p.leader {
		_ = unix.Kill(p.PID, signal)
	}
}

// WaitOrKill is Wait, with SIGKILL if the process has not ended within a limit.
func (p *Process) WaitOrKill(limit time.Duration) syscall.WaitStatus {
	timer := time.AfterFunc(limit, func() { p.Signal(syscall.SIGKILL) })
	defer timer.Stop()
	return p.Wait()
}
