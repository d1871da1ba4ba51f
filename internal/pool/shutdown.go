package pool

import (
	"context"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

const (
	// clientsLimit is added to the grace period, for clients to give their verdicts.
	clientsLimit = 2 * time.Second
	// daemonsLimit is added to the node timeout, for daemons to clean up.
	daemonsLimit = 15 * time.Second
)

// shutdown is how far a pool has got with it. It stops its jobs, waits for them, dismisses its daemons and waits for those.
type shutdown struct {
	begun, dismissed, over bool
	// due is when the present wait ends.
	due time.Time
}

// CommandEnded begins the count of Left.
func (p *Pool) CommandEnded() {
	now := time.Now()
	p.call(func() {
		p.jobs.left.since = now
		for _, c := range p.jobs.clients {
			p.jobs.left.consider(c)
		}
	})
}

// Left tells of the jobs that have outlived the command.
func (p *Pool) Left() Left {
	counted := make(chan Left, 1)
	if !p.call(func() { counted <- p.jobs.left }) {
		return Left{}
	}
	return <-counted
}

// Signal gives a signal to every job that runs, but for the added ones, which have their own terminals.
func (p *Pool) Signal(notice wire.Notice) {
	p.post(func() {
		for _, c := range p.jobs.clients {
			if !c.waits() && !c.Added {
				c.tell(wire.Pool{Signal: &notice})
			}
		}
	})
}

// Close ends the jobs that are left, and then the daemons. When ctx ends, the jobs get no more time.
func (p *Pool) Close(ctx context.Context) {
	p.post(p.beginEnding)
	hurry := context.AfterFunc(ctx, func() { p.post(func() { p.dismiss(time.Now()) }) })
	defer hurry()
	<-p.life.Done()

	p.socket.close()
	p.workers.Wait()
	p.fleet.Close()
}

func errEnded() *job.Failure {
	return job.Errorf("the pool has ended").
		Advise("its command failed or was interrupted, or did not wait for this job")
}

func (p *Pool) beginEnding() {
	p.shutdown.begun = true
	if !p.shutdown.dismissed {
		p.shutdown.due = time.Now().Add(p.options.Command.Grace + clientsLimit)
	}
	for _, c := range p.jobs.clients {
		c.end()
	}
}

// end refuses a job that waits, and gives SIGTERM to one that runs.
func (c *client) end() {
	if c.waits() {
		c.tell(wire.Pool{Refusal: errEnded()})
		return
	}

	// A job that the scheduler has warned must not take this for the user's signal, which sets a deadline.
	notice := wire.Notice{Signal: syscall.SIGTERM}
	if c.warned {
		notice.Source = signals.FromScheduler
	}
	c.tell(wire.Pool{Signal: &notice})
}

func (p *Pool) advance(now time.Time) {
	e := &p.shutdown
	switch overdue := !now.Before(e.due); {
	case !e.begun:
	case !e.dismissed && overdue && p.schedulerDecides():
		e.due = time.Time{}
	case !e.dismissed && (overdue || len(p.jobs.clients) == 0):
		p.dismiss(now)
	case e.dismissed && overdue:
		e.over = true
	}
}

func (p *Pool) dismiss(now time.Time) {
	if p.shutdown.dismissed {
		return
	}
	p.shutdown.dismissed, p.shutdown.due = true, now.Add(p.options.Command.Remote.Timeout+daemonsLimit)
	p.fleet.ShutDown(wire.Shutdown{})
}
