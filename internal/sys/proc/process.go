// Package proc starts, binds, signals and reaps processes, and finds the ones that they leave behind.
package proc

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/topo"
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

func (c Command) forkExec() (int, error) {
	sys := &syscall.SysProcAttr{Setsid: c.Session, Setpgid: !c.Session, Pgid: c.Group}
	if c.DieWithParent {
		sys.Pdeathsig = syscall.SIGKILL
	}
	return syscall.ForkExec(c.Path, c.Argv, &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: c.Files, Sys: sys})
}

// Starter starts children. A process that has a Table must use no other.
type Starter interface {
	// Start's error wraps the errno of the step that failed.
	Start(Command) (*Process, error)
}

// Alone starts children that each have a thread to wait for them, and changes nothing about the process. It binds none.
type Alone struct{}

// Start runs a command.
func (Alone) Start(cmd Command) (*Process, error) {
	p := newProcess(cmd, new(sync.Mutex))
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // DieWithParent follows the thread
		defer runtime.UnlockOSThread()
		var err error
		p.PID, err = cmd.forkExec()
		started <- err
		if err == nil {
			p.reapAlone()
		}
	}()

	err := <-started
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Process is a child that a Starter started.
type Process struct {
	PID    int
	leader bool
	helper bool
	done   chan struct{}

	// reaping is held while the child is reaped, so that its pid cannot be reused under a signal.
	reaping *sync.Mutex
	reaped  bool
	exit    exitRecord
}

// exitRecord is how a process ended. All but the status is known only where a Table has reaped it.
type exitRecord struct {
	status syscall.WaitStatus
	used   job.Usage
	ticked time.Duration
	// last is the process as a zombie, and at is when it was reaped, on the clock of Info.Born.
	last Info
	at   uint64
}

func newProcess(cmd Command, reaping *sync.Mutex) *Process {
	return &Process{leader: cmd.Group == 0, helper: cmd.Helper, done: make(chan struct{}), reaping: reaping}
}

func (p *Process) reapAlone() {
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, p.PID, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}

	p.reaping.Lock()
	defer p.reaping.Unlock()
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(p.PID, &status, syscall.WNOHANG, nil)
	p.end(exitRecord{status: status})
}

// end is called with reaping held.
func (p *Process) end(exit exitRecord) {
	p.reaped, p.exit = true, exit
	close(p.done)
}

// Done is closed once the process has been reaped.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the process ended.
func (p *Process) Wait() syscall.WaitStatus {
	<-p.done
	return p.exit.status
}

// Ticked waits for it to end, and gives its CPU time as ulimit -t counts it: in whole ticks, and without its children's.
// On a busy machine that can be far from the time in Usage.
func (p *Process) Ticked() time.Duration {
	<-p.done
	return p.exit.ticked
}

// Usage waits for it to end.
func (p *Process) Usage() job.Usage {
	<-p.done
	return p.exit.used
}

// Last waits for it to end, and gives its state as a zombie, and the time of its end on the clock of Info.Born.
func (p *Process) Last() (zombie Info, ended uint64) {
	<-p.done
	return p.exit.last, p.exit.at
}

// EndsWithin waits for the process, but no longer than a limit or than ctx lasts.
func (p *Process) EndsWithin(ctx context.Context, limit time.Duration) bool {
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-time.After(limit):
	}
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Kill returns when the process has gone, or has shown that it is stuck in the kernel.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.EndsWithin(context.Background(), time.Second)
}

// Signal signals the process and the rest of its group. In a group that it only joined, which is the launcher's, just
// its own descendants get the signal with it, and finding them reads all of /proc. After its end this does nothing.
func (p *Process) Signal(signal syscall.Signal) {
	var below []Info
	if !p.leader {
		below = descendants(p.PID)
	}

	p.reaping.Lock()
	defer p.reaping.Unlock()
	if p.reaped {
		return
	}
	group, _ := unix.Getpgid(p.PID)
	if p.leader {
		_ = unix.Kill(-p.PID, signal)
	}
	if group != p.PID || !p.leader {
		_ = unix.Kill(p.PID, signal)
	}

	// Parents come first, or a script would see its program die and go on to its next command.
	for _, info := range below {
		if info.Group == group {
			_ = unix.Kill(info.PID, signal)
		}
	}
}
