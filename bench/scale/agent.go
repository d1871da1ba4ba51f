package main

import (
	"io"
	"sync"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/sys/proc"
	"tutti/internal/tree"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// agent has the real tree and link, and ranks that exist only as events. Each signal stands for the ranks' next step.
type agent struct {
	parent    *wire.Link
	tree      *tree.Tree
	posts     chan func()
	setup     *wire.Setup
	seats     []job.Seat
	fenceData int
	leaving   bool
}

// serveAgents runs the root's children, on the descriptors from 3 up, until they have gone.
func serveAgents(fenceData int) {
	var children sync.WaitGroup
	for i := range fanOut {
		children.Go(newAgent(proc.Pollable(3+i), fenceData).run)
	}
	children.Wait()
}

func newAgent(conn io.ReadWriteCloser, fenceData int) *agent {
	return &agent{parent: wire.New(conn, link.Options{Window: 1}), posts: make(chan func(), 64), fenceData: fenceData}
}

// serve is an agent below this one.
func (a *agent) serve(_ start.Route, conn io.ReadWriteCloser) string {
	newAgent(conn, a.fenceData).run()
	return ""
}

// handleBelow says goodbye once the agents below have gone.
func (a *agent) handleBelow(event tree.Event) {
	a.tree.Handle(event)
	a.leaveIfDone()
}

func (a *agent) leaveIfDone() {
	if a.leaving && a.tree.Gone() {
		a.parent.Send(&wire.Message{Bye: true})
	}
}

func (a *agent) post(task func()) { a.posts <- task }

func (a *agent) run() {
	a.parent.Start(wire.Handler{
		Message: func(m *wire.Message) { a.post(func() { a.handle(m) }) }, Chunk: func(link.Chunk) {}, Closed: func(error) { a.post(nil) },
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
		a.tree = tree.New(tree.Config{
			Self: a.setup.Node, Connect: starttest.Method{Serve: a.serve}.Connect, Up: a.parent.Send,
			Post: func(event tree.Event) { a.post(func() { a.handleBelow(event) }) },
		})
		a.tree.Grow(*a.setup, a.setup.Below, fanOut)
		a.parent.Send(&wire.Message{Ready: &wire.Ready{Node: a.setup.Node, Topology: wire.Pack(machine())}})
	case m.Launch != nil:
		a.tree.Launch(m.Launch)
		plan, err := m.Launch.PlanOf(a.setup.Node)
		must(err)
		a.seats = plan.Seats
		a.report(job.Started)
	case m.Result != nil:
		a.tree.Release(*m.Result)
	case m.Signal != nil && m.Signal.Stop:
		a.tree.Broadcast(m)
		a.report(job.Exited)
	case m.Signal != nil:
		a.tree.Broadcast(m)
		part := exchange.Fence{Kind: exchange.PMIxFence, Members: []job.Proc{{Job: job.First, Rank: job.AllRanks}}, Data: make([]byte, a.fenceData*ranksPerNode)}
		a.tree.Contribute(part, func(exchange.Fence) { a.report(job.Finalized) })
	case m.Shutdown != nil:
		a.tree.Broadcast(m)
		a.leaving = true
		a.leaveIfDone()
	}
}
