package pool

// SetAside has all jobs keep off a host from now on, also those that wait, unless they can never fit without it.
func (p *Pool) SetAside(host string) {
	p.call(func() {
		for _, refusal := range p.scheduler.SetAside(host) {
			p.jobs.refuse(refusal.ID, refusal.Failure)
		}
		p.jobs.stale = true
	})
}

// Cores counts all that the pool has on the nodes that are left, also on those that are set aside.
func (p *Pool) Cores() (all int) {
	p.call(func() { _, all = p.scheduler.Cores() })
	return all
}
