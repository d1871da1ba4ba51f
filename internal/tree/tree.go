// Package tree is the part of the tree of agents that lies below one process, the launcher or an agent.
// It connects the children, routes messages to and from them, and gathers fences.
//
// Its methods belong to the owner's loop and never block, except for Abandon.
package tree

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// Root is the launcher's place in the tree.
const Root = -1

// maxConnecting bounds the logins in progress when the tree is flat.
const maxConnecting = 64

// Config connects a Tree to its owner.
type Config struct {
	// Self is the owner's node, or Root.
	Self    int
	Connect func(context.Context, start.Route) (start.Conn, error)
	// Suspended, if set, reports whether the scheduler has suspended the agents. It may block.
	Suspended func(context.Context) bool
	// Post hands an event to the owner's loop, which gives it to Handle. It must return once that loop has ended.
	Post func(Event)
	// Up receives what comes from below and is for no node below. It runs on the loop.
	Up func(*wire.Message)
	// Chunk receives output from below. It runs on a link's goroutine and must not block.
	Chunk func(chunk link.Chunk, release func())
}

// Tree is the agents below its owner.
type Tree struct {
	config Config
	// growing ends when no more children are wanted, and caring when those there are will no longer be waited for.
	growing, caring         context.Context
	stopGrowing, stopCaring context.CancelFunc
	connecting              chan struct{}
	workers                 sync.WaitGroup

	branches []*branch
	route    map[int]*branch
	paused   bool
	isolated bool

	jobs   map[job.ID]*reach
	fences *exchange.Fences[*branch]
	// waiting holds what to do with the results of the fences that the owner's own ranks are in.
	waiting map[exchange.Round]ownPart
}

// New returns a tree with no children.
func New(config Config) *Tree {
	if config.Suspended == nil {
		config.Suspended = func(context.Context) bool { return false }
	}
	t := &Tree{
		config: config, connecting: make(chan struct{}, maxConnecting), route: map[int]*branch{},
		jobs: map[job.ID]*reach{}, fences: exchange.NewFences[*branch](config.Self - Root + 1),
		waiting: map[exchange.Round]ownPart{},
	}
	t.caring, t.stopCaring = context.WithCancel(context.Background())
	t.growing, t.stopGrowing = context.WithCancel(t.caring)
	return t
}

// Window is how many chunks of a stream a parent holds for each of its children: more when they are few.
func Window(children int) int { return min(max(64/max(children, 1), 2), 16) }

// Grow connects routes in at most fanOut branches of about equal size. Each gets setup, with its own place filled in.
func (t *Tree) Grow(setup wire.Setup, routes []start.Route, fanOut int) {
	groups := min(fanOut, len(routes))
	window := Window(len(t.branches) + groups)
	for i := range groups {
		group := routes[i*len(routes)/groups : (i+1)*len(routes)/groups]
		t.add(&branch{setup: setup, routes: group, window: window})
	}
}

func (t *Tree) add(b *branch) {
	t.branches = append(t.branches, b)
	for _, route := range b.routes {
		t.route[route.Node] = b
	}
	t.workers.Go(func() { t.serve(b) })
}

// Forward sends a message on if it is for one node that is below, and reports whether it was.
func (t *Tree) Forward(m *wire.Message) bool {
	node, single := m.Destination()
	b := t.route[node]
	if single && b != nil && b.link != nil {
		b.link.Send(m)
	}
	return single && b != nil
}

// Broadcast sends a message to all children. After a Shutdown no more children are started.
func (t *Tree) Broadcast(m *wire.Message) {
	if m.Shutdown != nil {
		t.stopGrowing()
	}
	wire.Broadcast(m, linksOf(t.branches)...)
}

func linksOf(branches []*branch) []*wire.Link {
	var links []*wire.Link
	for _, b := range branches {
		if b != nil && b.link != nil {
			links = append(links, b.link)
		}
	}
	return links
}

// Launch makes a job known, and gives each child the plans of its own subtree. All agents must be connected.
func (t *Tree) Launch(launch *wire.Launch) {
	outline := *launch
	outline.Shares, outline.Stdin = nil, job.NoRank
	t.jobs[launch.Job] = t.reachOf(launch.Layout)
	t.jobs[launch.Job].outline = &outline

	shares := map[*branch][]wire.Share{}
	for _, share := range launch.Shares {
		b := t.route[share.Node]
		shares[b] = append(shares[b], share)
	}

	for _, b := range t.branches {
		if b.link == nil {
			continue
		}
		t.introduce(b, launch.Job)
		part := *launch
		part.Shares = shares[b]
		b.link.Send(&wire.Message{Launch: &part})
	}
}

// introduce tells a child that has come late of the jobs that run already.
func (t *Tree) introduce(b *branch, newest job.ID) {
	if b.introduced {
		return
	}
	b.introduced = true
	for _, id := range slices.Sorted(maps.Keys(t.jobs)) {
		if id != newest {
			b.link.Send(&wire.Message{Launch: t.jobs[id].outline})
		}
	}
}

// Towards returns the links that lead to some ranks. They may be used from any goroutine.
func (t *Tree) Towards(ranks job.Proc) []*wire.Link {
	return linksOf(t.spanOf([]job.Proc{ranks}).within)
}

// Pause tells the children, also those that connect later, not to mind the owner's silence.
// The function that it returns blocks until that has been sent.
func (t *Tree) Pause() (flush func()) {
	t.paused = true
	links := linksOf(t.branches)
	for _, link := range links {
		link.Pause()
	}
	return func() {
		for _, link := range links {
			link.Flush()
		}
	}
}

// Resume ends a Pause.
func (t *Tree) Resume() {
	t.paused = false
	for _, link := range linksOf(t.branches) {
		link.Resume()
	}
}

// Remaining lists the hosts of the children that have not gone.
func (t *Tree) Remaining() (hosts []string) {
	for _, b := range t.branches {
		hosts = append(hosts, b.routes[0].Host)
	}
	return hosts
}

// Gone reports whether every child has.
func (t *Tree) Gone() bool { return len(t.branches) == 0 }

func (t *Tree) remove(b *branch) {
	t.branches = slices.DeleteFunc(t.branches, func(other *branch) bool { return other == b })
}

// Close cuts all children off, whereupon they kill their ranks and exit.
func (t *Tree) Close() {
	t.stopGrowing()
	for _, link := range linksOf(t.branches) {
		link.Close()
	}
}

// Abandon is for after the owner's loop has ended. It kills whatever still carries a link, and waits for the tree's
// goroutines, unless one is stuck in a file system.
func (t *Tree) Abandon() {
	const limit = 4 * time.Second
	t.stopCaring()
	deadlines.WaitFor(&t.workers, limit)
}
