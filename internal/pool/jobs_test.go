package pool

import (
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/pool/queue"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/tree/wire"
)

func TestTheEndOfAnAttemptFreesOnlyTheCoresOfItsSpawns(t *testing.T) {
	p := &Pool{jobs: newJobs(), sharedNames: newSharedNames()}
	p.options.Cluster = sched.OfRoutes([]start.Route{{Host: "n1"}}, job.SSH)
	p.scheduler = queue.New([]place.Node{{Host: job.Host{Name: "n1"}, Topology: topo.Flat(topo.SetOf(0, 1, 2, 3))}})
	p.outsiders.scheduler = p.scheduler
	c := join(t, &p.sharedNames, "parent").client
	c.leases, c.forSpawns = map[int]leasing.Lease{}, map[int]bool{}

	p.extend(c, 1, wire.Extension{Demand: leasing.Demand{Needs: []leasing.Need{{Ranks: 1}}}})
	p.extend(c, 2, wire.Extension{Demand: leasing.Demand{Needs: []leasing.Need{{Ranks: 2}}}, ForSpawn: true})
	before, _ := p.scheduler.Cores()
	p.endAttempt(c)
	after, _ := p.scheduler.Cores()
	if before != 1 || after != 3 {
		t.Errorf("got %d idle cores and then %d, want 1 and then 3", before, after)
	}
}
