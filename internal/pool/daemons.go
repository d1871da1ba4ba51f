package pool

import (
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/tree/wire"
)

// owner takes the news of the daemons, on the loop.
type owner struct{ pool *Pool }

func (o owner) NodeReady(time.Time) {
	awaited, _ := o.pool.fleet.States.Count()
	if awaited == 0 && o.pool.scheduler == nil && !o.pool.spoilt {
		o.pool.begin()
	}
}

// Fault takes a node out of use. The jobs there go on for as long as its daemon does.
func (o owner) Fault(now time.Time, fault *wire.Fault) {
	p := o.pool
	p.fleet.States.Lose(now, fault.Lost, fault.Failure.Cause)
	if p.scheduler == nil {
		p.spoilt = true
		p.announce(fault.Failure)
		return
	}

	_, before := p.scheduler.Cores()
	refusals := p.scheduler.Lose(fault.Node)
	_, left := p.scheduler.Cores()
	outlook := "the pool goes on with " + wording.Count(left, "core")
	if left == 0 {
		outlook = "the pool has no node left"
		p.exhaustion.CompareAndSwap(nil, job.Errorf("%s: %s", outlook, fault.Failure.Message))
	}

	for _, refusal := range refusals {
		p.jobs.refuse(refusal.ID, refusal.Failure)
	}
	p.jobs.stale = true
	for _, node := range fault.Lost {
		p.loseTunnels(node, fault.Failure)
	}

	warning := []string{"warning: " + fault.Failure.Message, outlook}
	switch {
	case left == before || p.shutdown.begun:
	case fault.Signal == syscall.SIGTERM:
		p.workers.Go(func() { p.warnUnlessEnded(warning) })
	default:
		p.options.Warn(warning...)
	}
}

// warnUnlessEnded runs off the loop. Where the scheduler has ended the whole job, one node's signal is no news.
func (p *Pool) warnUnlessEnded(lines []string) {
	reason := start.Inquire(p.life, p.options.Method.Inquire)
	if reason.Words == "" {
		p.post(func() { p.options.Warn(lines...) })
	}
}

func (o owner) Message(now time.Time, m *wire.Message) {
	p := o.pool
	if m.StepSignal != 0 {
		p.scripts.origins.Note(now, m.StepSignal)
	}

	switch {
	case m.Tunnel != nil:
		p.fromDaemon(m.Tunnel)
	case m.StepSignal == syscall.SIGTERM:
		p.evicted(now)
	}
}

func (o owner) Gone(time.Time) { o.pool.shutdown.over = true }
