package agent

import (
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/wire"
)

// cancelSkew covers the time between Slurm's signal to a rank and to its agent. Held back that long, the
// rank's death does not hide that the job was cancelled.
const cancelSkew = 200 * time.Millisecond

// rank is a running process of a job.
type rank struct {
	job   *localJob
	local int
	proc  job.Proc
	plumbing
	// process is the agent's child, or a task of srun that stands for its own.
	process interface {
		Signal(syscall.Signal)
		Wait() syscall.WaitStatus
	}
	pid int
	// onTerminal means that it gets the launcher's signals by itself: from the terminal, or from Slurm.
	onTerminal bool
	// heldAbort is an abort whose code only the exit status will tell.
	heldAbort *job.Event
}

// adopt takes over a rank from its starter.
func (a *agent) adopt(r *rank) {
	r.job.ranks[r.local], r.job.sockets[r.local] = r, r.pmi.Ours
	a.report(job.Event{Kind: job.Started, Proc: r.proc, PID: r.pid})
	if r.stdout.Ours != nil {
		a.pump(r.proc, job.Stdout, r.stdout.Ours)
		a.pump(r.proc, job.Stderr, r.stderr.Ours)
	}
	if r.stdin.Ours != nil {
		r.job.readers = append(r.job.readers, r.stdin.Ours)
	}
	socket := newPMISocket(r.pmi.Ours)
	go a.servePMI(r, socket)
	go func() {
		status := r.process.Wait()
		// An abort or finalize that it sent just before must be seen before its exit.
		socket.drain()
		if t, isTask := r.process.(*task); isTask && t.Crash.Happened() {
			failure := job.Errorf("task %d on %s %s", t.Task, a.setup.Host, t.Crash.Fate())
			a.post(func() { a.fault(0, failure) })
		}
		if a.secret != nil && (status.Signal() == syscall.SIGTERM || status.Signal() == syscall.SIGKILL) {
			select {
			case <-time.After(cancelSkew):
			case <-a.stopping:
			}
		}
		a.post(func() { a.exited(r, status) })
	}()
	switch {
	case r.job.withdrawn:
		r.process.Signal(syscall.SIGKILL)
	case a.stopSignal != 0:
		r.process.Signal(a.stopSignal)
	case a.suspended:
		r.process.Signal(syscall.SIGTSTP)
	}
}

func (a *agent) exited(r *rank, status syscall.WaitStatus) {
	r.job.ranks[r.local] = nil
	event := job.Event{Kind: job.Exited, Proc: r.proc}
	if status.Signaled() {
		event.Signal, event.Reason = status.Signal(), a.reasonFor(status.Signal())
	} else {
		event.Code = status.ExitStatus()
	}
	if r.heldAbort != nil && event.Code != 0 {
		r.heldAbort.Code = event.Code
	}
	a.releaseAbort(r)
	a.report(event)
}

func (a *agent) running() []*rank {
	var ranks []*rank
	for _, j := range a.jobs {
		ranks = append(ranks, j.ranks...)
	}
	return slices.DeleteFunc(ranks, func(r *rank) bool { return r == nil })
}

func (a *agent) signal(s wire.Signal) {
	ranks := a.running()
	switch {
	case s.Job != 0:
		ranks = slices.DeleteFunc(ranks, func(r *rank) bool { return r.proc.Job != s.Job })
		if j := a.jobs[s.Job]; j != nil {
			j.withdrawn = true
			j.halted.Store(true)
		}
	case s.Stop:
		a.stop(s.Signal, ranks)
	case s.Signal == syscall.SIGTSTP, s.Signal == syscall.SIGCONT:
		a.suspended = s.Signal == syscall.SIGTSTP
	}
	for _, r := range ranks {
		if !s.FromTerminal || !r.onTerminal {
			r.process.Signal(s.Signal)
		}
		if s.Stop && a.suspended {
			r.process.Signal(syscall.SIGCONT)
		}
	}
}

func (a *agent) stop(signal syscall.Signal, ranks []*rank) {
	if a.stopSignal == 0 {
		close(a.stopping)
	}
	a.stopSignal = signal
	for _, j := range a.jobs {
		j.halted.Store(true)
	}
	if signal == syscall.SIGKILL {
		a.hurryUp()
		return
	}
	// A wrapper script dies of the signal at once, while the program under it writes a checkpoint.
	groups := map[int]bool{}
	if a.setup != nil && a.setup.Local {
		groups[a.setup.TerminalGroup] = true
	}
	for _, r := range ranks {
		groups[r.pid] = true
	}
	a.catchers = proc.Catchers(signal, groups)
}
