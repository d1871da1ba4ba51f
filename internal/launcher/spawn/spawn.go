package spawn

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/place"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/wire"
)

const (
	// slotWait is how long a spawn waits for the slots of earlier children, which may be just about to end.
	slotWait = 2 * time.Second
	// maxWaiting bounds the spawns that wait so, and maxDue those that wait their turn to be placed.
	maxWaiting, maxDue = 1024, 1 << 16
)

var errNoParent = errors.New("the request names no program, or its job has ended")

func (c *Core) spawn(now time.Time, to ticket, request exchange.Request) {
	spec, err := c.childSpec(request)
	if err == nil && len(c.spawns.due) >= maxDue {
		err = job.Errorf("%d others are waiting to be placed", maxDue)
	}
	if err != nil {
		c.refuse(to, request, exchange.Failed, err)
		return
	}

	s := &spawning{to: to, request: request, spec: spec, patientUntil: now.Add(slotWait)}
	for _, child := range request.Children {
		s.added = append(s.added, child.Added...)
	}
	if len(s.added) > 0 && len(s.added)+len(c.config.Nodes.All()) > hostlist.MaxHosts {
		c.refuse(to, request, exchange.Failed, job.Errorf("a launch may have at most %d hosts", hostlist.MaxHosts))
		return
	}
	c.spawns.due = append(c.spawns.due, s)
	c.placeNext()
}

// childSpec gives children their parent's environment and directory, under what the request says.
func (c *Core) childSpec(request exchange.Request) (job.Spec, error) {
	parent := c.running[request.From.Job]
	if parent == nil || c.config.Ranks.Ending() || len(request.Children) == 0 {
		return job.Spec{}, errNoParent
	}
	app := parent.spec.Apps[job.AppOf(parent.spec.Apps, request.From.Rank)]
	spec := job.Spec{Env: parent.spec.Env, Dir: cmp.Or(app.Dir, parent.spec.Dir), Policy: parent.spec.Policy}
	spec.AskedDir = askedDir(parent.spec, app)
	// How many ranks go where was said of the first job only.
	spec.Policy.PerNode, spec.Policy.Map.Per, spec.Policy.Ordered = 0, 0, false
	spec.Policy.Turns, spec.Policy.Sequential = nil, false

	for _, child := range request.Children {
		if child.Count < 1 || child.Count > job.MaxRanks {
			return job.Spec{}, job.Errorf("it asks for %d copies of %s", child.Count, wording.Show(child.Argv[0]))
		}
		if child.Dir != "" && !filepath.IsAbs(child.Dir) {
			child.Dir, child.RelativeDir = spec.Dir+"/"+child.Dir, child.Dir
		}
		child.Env = app.Env.Without(job.Names(mpilib.ParentPort)).With(child.Env)
		child.Filtered, child.Inherit = app.Filtered, app.Inherit
		child.Hosts = c.hostsFor(child)
		child.Path = slices.Concat(child.Path, app.Path)
		spec.Apps = append(spec.Apps, child.App)
	}
	return spec, nil
}

// askedDir leads to an App's directory from that of the first job.
func askedDir(spec job.Spec, app job.App) string {
	if app.Dir != "" && app.RelativeDir == "" {
		return app.Dir
	}
	return filepath.Join(spec.AskedDir, app.RelativeDir)
}

func (c *Core) placeNext() {
	next := c.spawns.next()
	switch {
	case next == nil:
	case len(next.added) > 0 && c.config.Open:
		c.do(Add{Hosts: next.added})
		next.added = nil
	default:
		c.do(Place{Spec: next.spec, Nodes: c.occupiedNodes()})
	}
}

// occupiedNodes returns a copy of the nodes, with the seats of the ranks that run or are being started.
func (c *Core) occupiedNodes() []place.Node {
	nodes := slices.Clone(c.config.Nodes.All())
	for i := range nodes {
		nodes[i].Spare = false
	}
	for node := range c.config.Nodes.GivenUp() {
		nodes[node].Spare = true
	}

	for _, id := range slices.Sorted(maps.Keys(c.running)) {
		for _, part := range c.running[id].nodes {
			for _, seat := range part.Seats {
				if c.running[id].spawn != nil || c.config.Ranks.Running(job.Proc{Job: id, Rank: seat.Rank}) {
					nodes[part.Node].Running = append(nodes[part.Node].Running, seat)
				}
			}
		}
	}
	return nodes
}

// Plan places a job beside those that run. If the launch's binding leaves no room, it is dropped.
func (p Place) Plan() (*job.Plan, error) {
	plan, err := place.Plan(p.Spec, p.Nodes)
	if _, lacking := errors.AsType[*place.Lacking](err); err == nil || lacking {
		return plan, err
	}

	asked := p.Spec.Policy
	p.Spec.Policy = job.Policy{
		Bind: job.Binding{Kind: job.BindNone}, Oversubscribe: asked.Oversubscribe, Strict: asked.Strict,
		Threads: asked.Threads, Excluded: asked.Excluded, CPUSet: asked.CPUSet, MemoryPerRank: asked.MemoryPerRank,
	}
	return place.Plan(p.Spec, p.Nodes)
}

// Placed takes the results of the last Place's Plan.
func (c *Core) Placed(now time.Time, plan *job.Plan, err error) {
	s := c.spawns.placing
	wanted := !c.config.Ranks.Ending() && c.running[s.request.From.Job] != nil
	if wanted {
		c.warnOfAbsentNodes(s.spec)
		err = c.claimNodes(plan, err)
	}
	if lacking, is := errors.AsType[*place.Lacking](err); is && wanted {
		c.do(Grow{Nodes: slices.Concat(lacking.Sure, lacking.Likely)})
		return
	}

	c.spawns.placing = nil
	defer c.placeNext()
	noSlots := err != nil && job.AsFailure(err).Cause == job.CauseNoSlots
	mayWait := len(c.running) > 1 && now.Before(s.patientUntil) && len(c.spawns.waiting) < maxWaiting
	switch {
	case !wanted:
		c.refuse(s.to, s.request, exchange.Failed, errNoParent)
	case noSlots && c.spawns.stale:
		c.spawns.due = slices.Insert(c.spawns.due, 0, s)
	case noSlots && mayWait:
		c.spawns.wait(s)
	case err != nil:
		c.refuse(s.to, s.request, exchange.Failed, err)
	default:
		c.launchChildren(s, plan)
	}
}

func (c *Core) launchChildren(s *spawning, plan *job.Plan) {
	if len(plan.Warnings) > 0 && !c.spawns.warned {
		c.spawns.warned = true
		c.do(Warn{Warnings: plan.Warnings})
	}

	port := s.spec.Apps[0].Env.Get(mpilib.ParentPort)
	order := wire.Launch{Stdin: job.NoRank, Parent: c.config.Namer.Name(s.request.From.Job), Preset: s.request.Names}
	order.ParentRank = s.request.From.Rank
	id := c.launch(s.spec, plan, order, port != "" || len(s.request.Names) > 0)
	c.running[id].spawn = s
	if port != "" {
		c.ports[port] = id
	}
}

// SpawnFailed withdraws a job of which some rank could not start. Its parent is told when none of it is left.
func (c *Core) SpawnFailed(id job.ID, failure *job.Failure) {
	if j := c.running[id]; j != nil && j.spawn != nil && j.spawn.failure == nil {
		j.spawn.failure = failure
		c.do(Withdraw{Job: id})
	}
}
