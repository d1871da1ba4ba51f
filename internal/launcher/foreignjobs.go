package launcher

import (
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/launcher/fleet"
	"tutti/internal/launcher/spawn"
	"tutti/internal/tree/wire"
)

// foreignJobs is a launch's side of its connections to others in its pool. Their jobs are launched here with no rank, on
// nodes that are numbered after the launch's own. The tree then passes up whatever is for them.
type foreignJobs struct {
	pool    Pool
	fleet   *fleet.Fleet
	dynamic *spawn.Core
	hosts   []string
}

// inbox is nil outside a pool.
func (g foreignJobs) inbox() <-chan *wire.Pool {
	if g.pool == nil {
		return nil
	}
	return g.pool.Inbox()
}

func (g foreignJobs) share(order spawn.Share) {
	if order.Outlines != nil {
		g.pool.Tell(wire.Pool{Outlines: order.Outlines})
	}
	g.pool.Tell(wire.Pool{Name: &order.Request})
}

// fromTree takes a part of a fence, or a fetch, that is for no node of this launch.
func (g foreignJobs) fromTree(m *wire.Message) {
	if g.pool != nil {
		g.pool.Tell(wire.Pool{Fence: m.Part, Fetch: m.Fetch})
	}
}

func (g foreignJobs) fromPool(m *wire.Pool) {
	tree := g.fleet.Tree
	switch {
	case m.Answer != nil:
		g.dynamic.Answered(*m.Answer)
	case m.Fence != nil:
		tree.Release(*m.Fence)
	case m.Fetch != nil && m.Fetch.Reply:
		tree.Forward(&wire.Message{Fetch: m.Fetch})
	case m.Fetch != nil:
		g.supply(*m.Fetch)
	case m.Forget != 0:
		tree.Forget(m.Forget)
		tree.Broadcast(&wire.Message{Forget: m.Forget})
	}
	for _, outline := range m.Outlines {
		tree.Launch(g.launchOf(outline))
	}
}

// supply asks one of the launch's own agents, on behalf of a guest.
func (g foreignJobs) supply(fetch wire.Fetch) {
	fetch.Asker, fetch.Owner = fetch.Asker+len(g.hosts), fetch.Owner-len(g.hosts)
	forwarded := g.fleet.Tree.Forward(&wire.Message{Fetch: &fetch})
	if !forwarded {
		fetch.Reply = true
		g.pool.Tell(wire.Pool{Fetch: &fetch})
	}
}

func (g foreignJobs) launchOf(outline wire.Outline) *wire.Launch {
	for i := range outline.Layout {
		outline.Layout[i].Node += len(g.hosts)
	}
	hosts := hostlist.Fold(g.hosts)
	return &wire.Launch{
		Job: outline.Job, Name: outline.Name, Spec: job.Spec{Apps: outline.Apps}, Layout: outline.Layout,
		Hosts: hosts + "," + hosts, Universe: outline.Layout.Size(), Stdin: job.NoRank,
	}
}
