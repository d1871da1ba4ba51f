// Package tree is the part of the tree of agents that lies below one process, the launcher or an agent.
// It starts the children, routes messages to and from them, and gathers fences.
//
// Its methods belong to the owner's loop, and never block.
package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"tutti/internal/exchange"
	"tutti/internal/job"
	lnk "tutti/internal/link"
	"tutti/internal/wire"
)

// Root is the launcher's place in the tree.
const Root = -1

// maxConnecting bounds the logins in progress when the tree is flat.
const maxConnecting = 64

// Child is a started agent, as its parent sees it.
type Child struct {
	Conn io.ReadWriteCloser
	// End waits for whatever carried the link, kills it if asked or overdue, and says how the agent ended if it knows.
	End func(kill bool) (fate string)
}

// Config connects a Tree to its owner.
type Config struct {
	// Self is the owner's node, or Root.
	Self int
	// Post runs a function on the owner's loop.
	Post    func(func())
	Connect func(context.Context, wire.Peer) (Child, error)
	// Up receives what comes from below and is for no node below. It runs on the loop.
	Up func(*wire.Message)
	// Chunk receives output from below. It runs on a link's goroutine and must not block.
	Chunk func(chunk job.Chunk, release func())
}

// Tree is the agents below its owner.
type Tree struct {
	config     Config
	ctx        context.Context
	cancel     context.CancelFunc
	connecting chan struct{}
	workers    sync.WaitGroup
	branches   []*branch
	route      map[int]*branch
	jobs       map[job.ID]*reach
	fences     *exchange.Fences[source]
}

// branch is one child and the agents below it.
type branch struct {
	peers []wire.Peer // the child first
	link  *wire.Link  // nil until it is connected
	bye   bool
}

// New returns a tree with no children.
func New(config Config) *Tree {
	t := &Tree{
		config: config, connecting: make(chan struct{}, maxConnecting), route: map[int]*branch{},
		jobs: map[job.ID]*reach{}, fences: exchange.NewFences[source](config.Self - Root + 1),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

// Window is how many chunks of a stream a parent holds for each of its children: more when they are few.
func Window(children int) int { return min(max(64/max(children, 1), 2), 16) }

// Grow starts peers in at most fanOut branches of about equal size. Each gets setup, with its own place filled in.
func (t *Tree) Grow(setup wire.Setup, peers []wire.Peer, fanOut int) {
	groups := min(fanOut, len(peers))
	window := Window(len(t.branches) + groups)
	for i := range groups {
		b := &branch{peers: peers[i*len(peers)/groups : (i+1)*len(peers)/groups]}
		t.branches = append(t.branches, b)
		for _, peer := range b.peers {
			t.route[peer.Node] = b
		}
		t.workers.Go(func() { t.connect(b, setup, window) })
	}
}

// connect runs for the whole life of a branch.
func (t *Tree) connect(b *branch, setup wire.Setup, window int) {
	setup.Peer, setup.Below = b.peers[0], b.peers[1:]
	t.connecting <- struct{}{}
	child, err := t.config.Connect(t.ctx, setup.Peer)
	<-t.connecting
	if err != nil {
		t.onLoop(func() { t.unreachable(b, err) })
		return
	}
	link := wire.New(child.Conn, lnk.Options{Window: window})
	link.Send(&wire.Message{Setup: &setup})
	t.config.Post(func() {
		if b.link = link; t.ctx.Err() != nil {
			link.Close()
		}
	})
	if !setup.Local {
		link.Watch(setup.Remote.Timeout)
		link.KeepAlive(setup.Remote.Timeout)
	}
	link.Start(wire.Handler{
		Relay:   t.config.Self != Root,
		Message: func(m *wire.Message) { t.config.Post(func() { t.fromBelow(b, m) }) },
		Chunk:   func(chunk job.Chunk) { t.config.Chunk(chunk, func() { link.Release(chunk) }) },
		Closed:  func(reason error) { err = reason },
	})
	link.Wait()
	fate := child.End(errors.Is(err, lnk.ErrSilent))
	t.onLoop(func() {
		if !b.bye && !errors.Is(err, lnk.ErrClosed) {
			t.lose(b, lossOf(setup, err, fate))
		}
	})
}

func (t *Tree) onLoop(task func()) {
	done := make(chan struct{})
	t.config.Post(func() {
		task()
		close(done)
	})
	<-done
}

func lossOf(setup wire.Setup, reason error, fate string) *job.Failure {
	failure := job.Errorf("lost %s: its connection closed", setup.Host)
	switch {
	case errors.Is(reason, lnk.ErrSilent):
		failure.Message = fmt.Sprintf("lost %s: no answer for %v (--node-timeout)", setup.Host, setup.Remote.Timeout)
		failure.Cause, failure.Host = job.CauseNodeSilent, setup.Host
		return failure
	case fate != "":
		failure.Message = fmt.Sprintf("lost %s: %s", setup.Host, fate)
	case !errors.Is(reason, io.EOF):
		failure.Message = fmt.Sprintf("lost %s: %v", setup.Host, reason)
	}
	failure.Cause, failure.Host = job.CauseNodeLost, setup.Host
	return failure
}

func (t *Tree) unreachable(b *branch, err error) {
	switch {
	case t.ctx.Err() != nil:
	case t.config.Self == Root:
		t.lose(b, job.AsFailure(err))
	default:
		// Many clusters let only the login node reach the others.
		t.fromBelow(b, &wire.Message{Unreachable: b.peers})
	}
}

func (t *Tree) lose(b *branch, failure *job.Failure) {
	fault := &wire.Fault{Node: b.peers[0].Node, Failure: failure}
	for _, peer := range b.peers {
		if t.route[peer.Node] == b {
			fault.Lost = append(fault.Lost, peer.Node)
		}
	}
	t.config.Up(&wire.Message{Fault: fault})
}

func (t *Tree) fromBelow(b *branch, m *wire.Message) {
	switch {
	case m.Bye:
		b.bye = true
		b.link.Close()
	case m.Part != nil:
		t.gather(source{branch: b}, *m.Part)
	case m.Unreachable != nil:
		for _, peer := range m.Unreachable {
			delete(t.route, peer.Node)
		}
		t.config.Up(m)
	default:
		if !t.Forward(m) {
			t.config.Up(m)
		}
	}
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
		t.cancel()
	}
	wire.Broadcast(m, t.Links()...)
}

// Links returns the links to the connected children. They may be used from any goroutine.
func (t *Tree) Links() []*wire.Link { return linksOf(t.branches) }

func linksOf(branches []*branch) []*wire.Link {
	var outward []*wire.Link
	for _, b := range branches {
		if b.link != nil {
			outward = append(outward, b.link)
		}
	}
	return outward
}

// Launch makes a job known, and gives each child the plans of its own subtree. All agents must be connected.
func (t *Tree) Launch(launch *wire.Launch) {
	t.jobs[launch.Job] = t.reachOf(launch.Layout)
	shares := map[*branch][]wire.Share{}
	for _, share := range launch.Shares {
		shares[t.route[share.Node]] = append(shares[t.route[share.Node]], share)
	}
	for _, b := range t.branches {
		if b.link != nil {
			part := *launch
			part.Shares = shares[b]
			b.link.Send(&wire.Message{Launch: &part})
		}
	}
}

// Towards returns the links that lead to some ranks.
func (t *Tree) Towards(ranks job.Proc) []*wire.Link {
	return linksOf(slices.DeleteFunc(t.spanOf([]job.Proc{ranks}).list(), func(b *branch) bool { return b == nil }))
}

// Close cuts all children off, whereupon they kill their ranks and exit.
func (t *Tree) Close() {
	t.cancel()
	for _, link := range t.Links() {
		link.Close()
	}
}

// Wait returns when every child has gone. It must not be called on the loop, nor before the last Grow.
func (t *Tree) Wait() { t.workers.Wait() }
