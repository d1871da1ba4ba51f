package main

import (
	"context"
	"net"
	"sync/atomic"

	"tutti/internal/job"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

// meter counts the bytes that cross the root's links.
type meter struct {
	net.Conn
	bytes *atomic.Int64
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.bytes.Add(int64(n))
	return n, err
}

func (m meter) Write(p []byte) (int, error) {
	m.bytes.Add(int64(len(p)))
	return m.Conn.Write(p)
}

// agent has the real tree and link, and ranks that exist only as events. Each signal stands for the ranks' next step.
type agent struct {
	parent    *wire.Link
	tree      *tree.Tree
	posts     chan func()
	setup     *wire.Setup
	seats     []job.Seat
	fenceData int
}

// connector starts agents at the far ends of pipes. bytes is nil except at the root.
func connector(fenceData int, bytes *atomic.Int64) func(context.Context, wire.Peer) (tree.Child, error) {
	return func(context.Context, wire.Peer) (tree.Child, error) {
		near, far := net.Pipe()
		a := &agent{parent: wire.New(far, wire.Options{Window: 1}), posts: make(chan func(), 64), fenceData: fenceData}
		go a.run()
		if bytes != nil {
			near = meter{near, bytes}
		}
		return tree.Child{Conn: near, End: func(bool) string { return "" }}, nil
	}
}

func (a *agent) post(task func()) { a.posts <- task }

func (a *agent) run() {
	a.parent.Start(wire.Handler{
		Message: func(m *wire.Message) { a.post(func() { a.handle(m) }) }, Chunk: func(job.Chunk) {}, Closed: func(error) { a.post(nil) },
	})
	for task := <-a.posts; task != nil; task = <-a.posts {
		task()
	}
}

func (a *agent) report(kind job.EventKind) {
	events := make([]job.Event, len(a.seats))
	for i, seat := range a.seats {
		events[i] = job.Event{Kind: kind, Proc: job.Proc{Job: job.First, Rank: seat.Rank}, PID: 1 + i}
	}
	a.parent.Send(&wire.Message{Events: events})
}

func (a *agent) handle(m *wire.Message) {
	switch {
	case m.Setup != nil:
		a.setup = m.Setup
		a.tree = tree.New(tree.Config{Self: a.setup.Node, Post: a.post, Connect: connector(a.fenceData, nil), Up: func(m *wire.Message) { a.parent.Send(m) }})
		a.tree.Grow(*a.setup, a.setup.Below, fanOut)
		a.parent.Send(&wire.Message{Ready: &wire.Ready{Node: a.setup.Node, Topology: machine()}})
	case m.Launch != nil:
		a.tree.Launch(m.Launch)
		a.seats = m.Launch.Nodes[0].Seats
		a.report(job.Started)
	case m.Result != nil:
		a.tree.Release(*m.Result)
	case m.Signal != nil && m.Signal.Stop:
		a.tree.Broadcast(m)
		a.report(job.Exited)
	case m.Signal != nil:
		a.tree.Broadcast(m)
		part := job.Fence{Kind: job.PMIxFence, Members: []job.Proc{{Job: job.First, Rank: job.AllRanks}}, Data: make([]byte, a.fenceData*ranksPerNode)}
		a.tree.Contribute(part, func(job.Fence) { a.report(job.Finalized) })
	case m.Shutdown != nil:
		a.tree.Broadcast(m)
		go func() {
			a.tree.Wait()
			a.parent.Send(&wire.Message{Bye: true})
		}()
	}
}
