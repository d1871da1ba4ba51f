package pool

import (
	"syscall"
	"time"

	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/tree/wire"
)

// evicted takes the scheduler's SIGTERM to a daemon, which has given it to the jobs on its node. The reason is asked
// for once, however many jobs there are.
func (p *Pool) evicted(now time.Time) {
	news := p.signals.Warn(now)
	if !news {
		return
	}

	for _, c := range p.jobs.clients {
		c.warned = !c.waits()
	}
	p.workers.Go(p.inquire)
}

// inquire runs off the loop.
func (p *Pool) inquire() {
	reason := start.Inquire(p.life, p.options.Method.Inquire)

	p.post(func() {
		for _, c := range p.jobs.clients {
			if c.warned {
				c.tell(wire.Pool{Eviction: &reason})
			}
		}
	})
}

// tellWhyEnded runs off the loop.
func (p *Pool) tellWhyEnded(c *client, ticket uint64) {
	reason := start.Inquire(p.life, p.options.Method.Inquire)
	p.post(func() { c.tell(wire.Pool{Ticket: ticket, Eviction: &reason}) })
}

// tellIfSuspended runs off the loop.
func (p *Pool) tellIfSuspended(c *client, ticket uint64) {
	suspended := p.options.Method.Suspended(p.life)
	p.post(func() { c.tell(wire.Pool{Ticket: ticket, Suspended: suspended}) })
}

// schedulerDecides reports whether some job may take as long to end as the scheduler allows.
func (p *Pool) schedulerDecides() bool {
	if p.options.Command.Signals.GraceStated {
		return false
	}
	for _, c := range p.jobs.clients {
		if c.warned {
			return true
		}
	}
	return false
}

// PassFromScheduler gives a scheduler's signal to the running job whose launcher is a process, and reports whether
// there is one. Sent by kill, it would count as another than the one that the job's agents may have got.
func (p *Pool) PassFromScheduler(pid int, signal syscall.Signal) (passed bool) {
	p.call(func() {
		for _, c := range p.jobs.clients {
			if c.PID == pid && !c.waits() && !c.gone {
				c.tell(wire.Pool{Signal: &wire.Notice{Signal: signal, Source: signals.FromScheduler}})
				passed = true
			}
		}
	})
	return passed
}
