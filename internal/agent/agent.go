// Package agent is the process that starts and serves the ranks of one node.
//
// One goroutine, the loop, owns the agent's state and never blocks. Everything else hands it functions to run.
package agent

import (
	"cmp"
	"io"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	lnk "tutti/internal/link"
	"tutti/internal/proc"
	"tutti/internal/secure"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

const (
	// stdinWindow is how many chunks of input an agent holds.
	stdinWindow = 8
	// setupLimit ends the wait for a parent that vanished before it could say how long to wait for it.
	setupLimit = 10 * time.Minute
)

type agent struct {
	table  *proc.Table
	parent *wire.Link
	posts  chan func()
	// orphaned is closed when the parent's link has ended.
	orphaned chan struct{}
	// stopping is closed when the launcher has begun to stop the job.
	stopping chan struct{}
	// hurry is closed when no process is to be waited for any longer.
	hurry     chan struct{}
	hurryOnce sync.Once
	// busy counts the goroutines that prepare the node or start ranks.
	busy   sync.WaitGroup
	pumps  sync.WaitGroup
	logs   chan logEntry
	input  chan job.Chunk
	done   chan error
	secret *secure.Secret

	setupOverdue *time.Timer
	tree         *tree.Tree
	relay        *relay

	setup     *wire.Setup
	node      *node
	jobs      map[job.ID]*localJob
	streams   map[streamKey]*stream
	events    []job.Event
	sightings sightings
	tickets   uint64
	waiting   map[uint64]func(*wire.Message)
	// fences holds the members of those in which this node waits.
	fences map[uint64][]job.Proc
	// stopSignal is the last signal with which the launcher stopped the job, and catchers the ranks' children that handle it.
	stopSignal syscall.Signal
	catchers   []proc.Info
	suspended  bool
	ending     bool
	// exitError is why the agent ends before it was set up.
	exitError error
}

func newAgent(conn io.ReadWriteCloser, secret *secure.Secret, table *proc.Table) *agent {
	return &agent{
		table: table, parent: wire.New(conn, lnk.Options{Window: stdinWindow, Answering: true}), secret: secret, posts: make(chan func(), 1024),
		orphaned: make(chan struct{}), stopping: make(chan struct{}), hurry: make(chan struct{}),
		logs: make(chan logEntry, maxLogs), done: make(chan error, 1),
		input: make(chan job.Chunk, stdinWindow), jobs: map[job.ID]*localJob{}, streams: map[streamKey]*stream{},
		waiting: map[uint64]func(*wire.Message){}, fences: map[uint64][]job.Proc{},
		sightings: sightings{pending: map[job.Proc]job.Protocol{}},
	}
}

// run serves the parent to the end. stops brings the reasons to stop that arise on this node.
func (a *agent) run(stops <-chan stop) error {
	logs := a.logs
	a.pumps.Go(func() { a.forwardLogs(logs) })
	a.parent.Start(wire.Handler{
		Message: func(m *wire.Message) { a.post(func() { a.fromParent(m) }) },
		Chunk: func(chunk job.Chunk) {
			if chunk.Stream == job.Stdin {
				a.input <- chunk
			}
		},
		Closed: func(error) { a.post(a.parentLost) },
	})
	a.setupOverdue = time.AfterFunc(setupLimit, a.parent.Close)
	return a.loop(stops)
}

func (a *agent) loop(stops <-chan stop) error {
	const maxBatch = 4096
	for {
		select {
		case task := <-a.posts:
			task()
		case s := <-stops:
			a.stopped(s)
		case err := <-a.done:
			return cmp.Or(err, a.exitError)
		}
		if len(a.posts) == 0 || len(a.events) >= maxBatch {
			a.flushEvents()
		}
	}
}

func (a *agent) post(task func()) { a.posts <- task }

func (a *agent) fromParent(m *wire.Message) {
	node, single := m.Destination()
	switch {
	case m.Setup != nil:
		a.prepare(m.Setup)
	case a.setup == nil:
	case single && node == a.setup.Node:
		a.deliver(m)
	case single:
		a.tree.Forward(m)
	case m.Result != nil:
		a.tree.Release(*m.Result)
	case m.Launch != nil:
		a.tree.Launch(m.Launch)
		a.launch(m.Launch)
	case m.Survey != nil:
		a.tree.Broadcast(m)
		a.survey(m.Survey)
	case m.Forget != 0:
		a.tree.Broadcast(m)
		a.forget(m.Forget)
	case m.Signal != nil:
		a.tree.Broadcast(m)
		a.signal(*m.Signal)
	case m.Shutdown != nil:
		a.tree.Broadcast(m)
		a.shutdown(*m.Shutdown)
	}
}

// route takes a message from below or from this agent itself to where it must go.
func (a *agent) route(m *wire.Message) {
	if node, single := m.Destination(); single && node == a.setup.Node {
		a.deliver(m)
	} else if !a.tree.Forward(m) {
		a.send(m)
	}
}

// deliver handles a message that is for this node only.
func (a *agent) deliver(m *wire.Message) {
	switch {
	case m.Written != nil:
		a.written(m.Written)
	case m.Answer != nil:
		a.answered(m.Answer.Ticket, m)
	case m.Fetch.Reply:
		a.answered(m.Fetch.Ticket, m)
	default:
		a.supply(*m.Fetch)
	}
}

// report queues a step in a rank's life. Steps travel in batches when there are many.
func (a *agent) report(event job.Event) {
	a.events = append(a.events, event)
	a.sight(event)
}

func (a *agent) flushEvents() {
	if len(a.events) > 0 {
		a.parent.Send(&wire.Message{Events: a.events})
		a.events = a.events[:0]
	}
}

// send sends a message to the launcher, after the events that came before it.
func (a *agent) send(m *wire.Message) {
	a.flushEvents()
	a.parent.Send(m)
}

func (a *agent) fault(id job.ID, err error) {
	if a.setup != nil {
		a.send(&wire.Message{Fault: &wire.Fault{Node: a.setup.Node, Job: id, Failure: job.AsFailure(err)}})
	}
}

// await returns a ticket, and calls reply on the loop with the message that brings it back.
func (a *agent) await(reply func(*wire.Message)) uint64 {
	a.tickets++
	a.waiting[a.tickets] = reply
	return a.tickets
}

func (a *agent) answered(ticket uint64, m *wire.Message) {
	if reply := a.waiting[ticket]; reply != nil {
		delete(a.waiting, ticket)
		reply(m)
	}
}
