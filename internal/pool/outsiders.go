package pool

import (
	"fmt"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/launcher/neighbours"
	"tutti/internal/pool/queue"
)

// recheckTime is how often a pool whose jobs wait for other launches' GPUs looks again. No event tells of their end.
const recheckTime = 250 * time.Millisecond

// outsiders keeps a pool's GPUs apart from those of the user's other launches and pools. It belongs to the loop, which
// it holds up while another launch has its turn at the ledger. A pool whose jobs ask for no GPU never looks there.
type outsiders struct {
	// ledger is nil for a pool of described machines.
	ledger    *neighbours.Ledger
	scheduler *queue.Scheduler
	hosts     []string
	env       job.Env
	warn      func(lines ...string)

	// holding means that the pool's entry lists some GPUs.
	holding, warned bool
	// recheckAt is when the waiting jobs are next tried, or zero.
	recheckAt time.Time
}

func newOutsiders(options Options, scheduler *queue.Scheduler, nodes []place.Node) outsiders {
	o := outsiders{ledger: options.Ledger, scheduler: scheduler, env: options.Command.Spec.Env, warn: options.Warn}
	for _, node := range nodes {
		o.hosts = append(o.hosts, neighbours.HostOf(node))
	}
	return o
}

// start is the scheduler's Start.
func (o *outsiders) start(now time.Time) (started []leasing.Lease) {
	held := o.beside(o.scheduler.WantsGPUs(), func() { started = o.scheduler.Start() })

	o.recheckAt = time.Time{}
	if !o.scheduler.WantsGPUs() || held == 0 {
		return started
	}
	o.recheckAt = now.Add(recheckTime)
	if len(started) == 0 && !o.holding && !o.warned {
		o.warned = true
		o.warn(fmt.Sprintf("warning: jobs wait for GPUs, of which your launches outside the pool hold %d", held))
	}
	return started
}

// isDue reports, once, that it is time to try the waiting jobs again.
func (o *outsiders) isDue(now time.Time) bool {
	if o.recheckAt.IsZero() || now.Before(o.recheckAt) {
		return false
	}
	o.recheckAt = time.Time{}
	return true
}

// take is the scheduler's Take.
func (o *outsiders) take(id int, demand leasing.Demand) (lease leasing.Lease, err error) {
	avoid := !demand.Shrinks && o.scheduler.AsksForGPUs(demand)
	o.beside(avoid, func() { lease, err = o.scheduler.Take(id, demand) })
	return lease, err
}

// beside makes some leases, without the others' GPUs if told to avoid them, and records the pool's own. It returns how
// many it has avoided.
func (o *outsiders) beside(avoid bool, lease func()) (held int) {
	lease = sync.OnceFunc(lease) // A ledger may ask again, but a lease is final.
	if o.ledger == nil || !avoid {
		lease()
	}
	if o.ledger == nil || !avoid && !o.holding && len(o.scheduler.LeasedGPUs()) == 0 {
		return 0
	}

	o.ledger.Turn(func(others []neighbours.Use) []neighbours.Use {
		if avoid {
			holds := neighbours.Held(others, o.env)
			isHeld := func(node int, gpu topo.Device) bool { return holds[o.hosts[node]][gpu.ID()].Ranks > 0 }
			held = o.scheduler.Without(isHeld, lease)
		}
		own := o.uses()
		o.holding = len(own) > 0
		return own
	})
	return held
}

// uses never gives nil, for which a ledger would keep the pool's last entry.
func (o *outsiders) uses() []neighbours.Use {
	uses, name := []neighbours.Use{}, neighbours.LaunchName()
	for node, gpus := range o.scheduler.LeasedGPUs() {
		use := neighbours.Use{Host: o.hosts[node], Launch: name}
		for _, gpu := range gpus {
			use.Holds = append(use.Holds, job.GPUHold{GPU: gpu.ID(), Ranks: 1})
		}
		uses = append(uses, use)
	}
	return uses
}
