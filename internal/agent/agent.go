// Package agent is the process that starts and serves the ranks of one node.
//
// One goroutine, the loop, owns the agent's state and never blocks. Everything else hands it functions to run.
package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/wire"
)

// stdinWindow is how many chunks of input an agent holds.
const stdinWindow = 8

type agent struct {
	table  *proc.Table
	parent *wire.Link
	posts  chan func()
	// orphaned is closed when the parent's link has ended.
	orphaned chan struct{}
	// hurry is closed when no process is to be waited for any longer.
	hurry     chan struct{}
	hurryOnce sync.Once
	// busy counts the goroutines that prepare the node or start ranks.
	busy  sync.WaitGroup
	pumps sync.WaitGroup
	logs  chan logEntry
	done  chan struct{}

	setup   *wire.Setup
	node    *node
	jobs    map[job.ID]*localJob
	streams map[streamKey]*stream
	events  []job.Event
	tickets uint64
	waiting map[uint64]func(job.Answer)
	// stopSignal is the last signal with which the launcher stopped the job, and catchers the ranks' children that handle it.
	stopSignal syscall.Signal
	catchers   []proc.Info
	suspended  bool
	ending     bool
}

// Main runs an agent whose link is its stdout, and returns its exit status.
func Main() int {
	fd, err := proc.Claim(1)
	if err == nil {
		err = run(proc.Pollable(fd))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tutti: agent:", err)
		return job.StatusTutti
	}
	return 0
}

func run(conn io.ReadWriteCloser) error {
	signals := make(chan os.Signal, 8)
	// SIGPIPE on one of libpmix's threads would otherwise end the process.
	signal.Notify(signals, syscall.SIGPIPE, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, the ranks inherit its setting
		signal.Notify(signals, syscall.SIGHUP)
	}
	table, err := proc.NewTable()
	if err != nil {
		return err
	}
	a := &agent{
		table: table, parent: wire.New(conn, wire.Options{Window: stdinWindow}), posts: make(chan func(), 1024),
		orphaned: make(chan struct{}), hurry: make(chan struct{}), logs: make(chan logEntry, maxLogs), done: make(chan struct{}),
		jobs: map[job.ID]*localJob{}, streams: map[streamKey]*stream{}, waiting: map[uint64]func(job.Answer){},
	}
	logs := a.logs
	a.pumps.Go(func() { a.forwardLogs(logs) })
	a.parent.Start(wire.Handler{
		Message: func(m *wire.Message) { a.post(func() { a.fromParent(m) }) },
		Chunk:   func(job.Chunk) {},
		Closed:  func(error) { a.post(a.parentLost) },
	})
	a.loop(signals)
	return nil
}

func (a *agent) loop(signals <-chan os.Signal) {
	const maxBatch = 4096
	for {
		select {
		case task := <-a.posts:
			task()
		case received := <-signals:
			if number, _ := received.(syscall.Signal); number != syscall.SIGPIPE {
				a.fault(0, errors.New("tutti's agent was told to stop by "+job.SignalName(number)))
			}
		case <-a.done:
			return
		}
		if len(a.posts) == 0 || len(a.events) >= maxBatch {
			a.flushEvents()
		}
	}
}

func (a *agent) post(task func()) { a.posts <- task }

func (a *agent) fromParent(m *wire.Message) {
	switch {
	case m.Setup != nil:
		a.prepare(m.Setup)
	case m.Launch != nil:
		a.launch(m.Launch)
	case m.Signal != nil:
		a.signal(*m.Signal)
	case m.Shutdown != nil:
		a.shutdown(*m.Shutdown)
	case m.Answer != nil:
		a.answered(m.Answer)
	case m.Written != nil:
		a.written(m.Written)
	}
}

// report queues a step in a rank's life. Steps travel in batches when there are many.
func (a *agent) report(event job.Event) { a.events = append(a.events, event) }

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

// request passes a rank's request to the launcher, and calls reply on the loop with the answer.
func (a *agent) request(request job.Request, reply func(job.Answer)) {
	a.tickets++
	a.waiting[a.tickets] = reply
	a.send(&wire.Message{Request: &wire.Request{Node: a.setup.Node, Ticket: a.tickets, Request: request}})
}

func (a *agent) answered(answer *wire.Answer) {
	if reply := a.waiting[answer.Ticket]; reply != nil {
		delete(a.waiting, answer.Ticket)
		reply(answer.Answer)
	}
}
