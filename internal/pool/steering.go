package pool

import (
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/tree/wire"
)

// Steering is how a user sees and changes a running pool. Any goroutine may use it, also after the pool has ended.
type Steering struct{ pool *Pool }

// Reserve keeps the numbers up to last for the lines of a file. It must come before any other job does.
func (s Steering) Reserve(last int) {
	s.pool.call(func() { s.pool.jobs.census.lastNumber = last })
}

// Cancel ends a job that is no line of a file, and reports whether there is one.
func (s Steering) Cancel(number int) (found bool) {
	s.pool.call(func() {
		for _, c := range s.pool.jobs.clients {
			if c.Number == number && !c.isOfLine() {
				s.cancel(c)
				found = true
			}
		}
	})
	return found
}

func (s Steering) cancel(c *client) {
	if c.waits() {
		s.withdraw(c, job.Cancelled())
		return
	}
	c.stoppedBy = job.CauseCancelled
	c.tell(wire.Pool{Cancel: true})
}

// withdraw refuses a job that waits. It loses its place at once, even if its launcher is suspended.
func (s Steering) withdraw(c *client, refusal *job.Failure) {
	c.stoppedBy = refusal.Cause
	c.tell(wire.Pool{Refusal: refusal})
	s.pool.retire(c)
}

// Has reports whether a job waits or runs, or still has processes.
func (s Steering) Has(number int) (found bool) {
	s.pool.call(func() {
		for _, c := range s.pool.jobs.clients {
			if c.Number == number {
				found = true
			}
		}
	})
	return found
}

// Drain refuses the waiting and later jobs that are no lines of a file, nor their launches.
func (s Steering) Drain() {
	p := s.pool
	p.call(func() {
		if !p.jobs.census.drained {
			p.options.Warn("drained by tutti drain: the running jobs finish, and no more start")
		}
		p.jobs.census.drained = true

		for _, c := range p.jobs.clients {
			if c.waits() && !c.isOfLine() {
				s.withdraw(c, errDrained())
			}
		}
	})
}

// Undone counts the jobs that Drain has kept from running.
func (s Steering) Undone() (count int) {
	s.pool.call(func() { count = s.pool.jobs.census.ended.Left })
	return count
}

// Conclude says that the pool's own work is over. The channel is closed once no added job is left, after which none
// is taken. Meanwhile the other jobs are ended, as Close would do.
func (s Steering) Conclude() <-chan struct{} {
	p, concluded := s.pool, make(chan struct{})
	begun := p.call(func() {
		census := &p.jobs.census
		census.concluded = concluded
		census.closeIfOver()
		if census.added == 0 {
			return
		}

		p.options.Warn("waiting for " + wording.Count(census.added, "added job"))
		for _, c := range p.jobs.clients {
			if !c.Added {
				c.end()
			}
		}
	})
	if !begun {
		return p.life.Done()
	}
	return concluded
}
