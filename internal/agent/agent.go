// Package agent is the loop of the process that starts and serves the ranks of one node. It routes between its parent,
// the agents below it, libpmix and the ranks.
//
// One goroutine, the loop, owns the agent's state and never blocks. Everything else hands it functions to run.
package agent

import (
	"errors"
	"io"
	"syscall"
	"time"

	"tutti/internal/agent/node"
	"tutti/internal/agent/ranks"
	"tutti/internal/agent/tasks"
	"tutti/internal/agent/watchdog"
	"tutti/internal/job"
	"tutti/internal/signals/witness"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
	"tutti/internal/tree"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

const (
	// stdinWindow is how many chunks of input an agent holds.
	stdinWindow = 8
	// setupLimit ends the wait for a parent that vanished before it could say how long to wait for it.
	setupLimit = 10 * time.Minute
)

// ErrStuck means that the agent has left work unfinished, for its keeper to clean up after.
var ErrStuck = errors.New("the agent is stuck")

// Options are an agent's ties to its process.
type Options struct {
	Table *proc.Table
	// Env is the environment with which it was started, and Inherited the descriptors that its ranks get.
	Env       job.Env
	Inherited []uintptr
	// Method returns the way to reach the agents below.
	Method func(*wire.Setup) start.Method
	Stops  <-chan Stop
	// StepSignals brings the scheduler's signals to the keeper. Reached is closed once one has come to the agent itself.
	StepSignals <-chan syscall.Signal
	Reached     <-chan struct{}
	// CallWitness starts a witness that is placed as the ranks are.
	CallWitness func() *witness.Witness
}

type agent struct {
	options Options
	parent  *wire.Link
	posts   chan func()
	// events wait to travel in a batch.
	events []job.Event
	ticker *time.Ticker

	// These are set by Setup, and the last three when the node is prepared.
	setup       *wire.Setup
	tree        *tree.Tree
	node        *node.Node
	joinedTasks tasks.Tasks
	ranks       *ranks.Set

	streams     *streams
	stdin       *stdin
	waiting     waiting
	watchdog    watchdog.Watchdog
	witness     *witness.Witness
	orphanGrace orphanGrace
	inspector   inspector
	statusRelay statusRelay
	sampling    sampling
	departure   departure
	// abdicate lets the agent of a later attempt begin.
	abdicate func()
}

// Serve serves a parent to the end. Only its process's exit frees all that it holds.
func Serve(conn io.ReadWriteCloser, options Options) error {
	a := &agent{
		options: options, parent: wire.New(conn, link.Options{Window: stdinWindow, Answering: true}),
		posts: make(chan func(), 1024), ticker: time.NewTicker(setupLimit), waiting: newWaiting(), departure: newDeparture(),
		witness: new(witness.Witness), abdicate: func() {},
	}
	defer a.ticker.Stop()
	defer a.statusRelay.close()
	defer func() { a.abdicate() }()
	a.streams = newStreams(a.parent, a.departure.orphaned)
	a.stdin = newStdin(a.parent)
	a.parent.Start(wire.Handler{
		Message: func(m *wire.Message) { a.Post(func() { a.fromParent(m) }) },
		Chunk:   a.stdin.receive,
		Closed:  func(err error) { a.Post(func() { a.parentLost(err) }) },
	})
	return a.loop()
}

func (a *agent) loop() error {
	const maxBatch = 4096
	for !a.departure.over {
		select {
		case task := <-a.posts:
			task()
		case stop := <-a.options.Stops:
			a.stopped(stop)
		case signal := <-a.options.StepSignals:
			a.keeperSignalled(signal)
		case <-a.orphanGrace.alarm:
			a.checkOrphanGrace()
		case <-a.ticker.C:
			a.tick()
		}
		if len(a.posts) == 0 || len(a.events) >= maxBatch {
			a.flushEvents()
		}
	}
	return a.departure.err
}

// Post runs a task on the loop.
func (a *agent) Post(task func()) { a.posts <- task }

// tick shows the parent that the loop turns, unless some step has made no progress.
func (a *agent) tick() {
	if a.setup == nil {
		a.parent.Close()
		return
	}
	a.parent.Beat()
	step := a.watchdog.Tick()
	if step != "" {
		a.giveUp(step)
	}
}

func (a *agent) fromParent(m *wire.Message) {
	if a.setup == nil {
		if m.Setup != nil {
			a.begin(m.Setup)
		}
		return
	}
	if _, single := m.Destination(); single {
		a.route(m)
		return
	}

	switch {
	case m.Result != nil:
		a.tree.Release(*m.Result)
	case m.Launch != nil:
		a.tree.Launch(m.Launch)
		a.launch(m.Launch)
	default:
		a.tree.Broadcast(m)
		a.obey(m)
	}
}

// obey handles a message that is for all agents.
func (a *agent) obey(m *wire.Message) {
	switch {
	case m.Survey != nil:
		a.survey(m.Survey)
	case m.Dead != nil:
		a.bury(*m.Dead)
	case m.Forget != 0:
		a.forget(m.Forget)
	case m.Signal != nil:
		a.signal(*m.Signal)
		a.failLateIfStopped(*m.Signal)
	case m.Shutdown != nil:
		a.shutDown(*m.Shutdown)
	}
}

// route takes a message to where it must go: this node, one below, or up.
func (a *agent) route(m *wire.Message) {
	if m.Digest != nil {
		a.sampling.digest.Merge(m.Digest)
		return
	}
	if node, single := m.Destination(); single && node == a.setup.Node {
		a.deliver(m)
		return
	}
	below := a.tree.Forward(m)
	if !below {
		a.send(m)
	}
}

// deliver handles a message that is for this node only.
func (a *agent) deliver(m *wire.Message) {
	switch {
	case m.Written != nil:
		a.streams.written(m.Written.Proc, m.Written.Stream)
	case m.Answer != nil:
		a.waiting.answered(m.Answer.Ticket, m.Answer.Answer)
	case m.Reply != nil:
		a.statusRelay.replied(m.Reply)
	case m.Fetch.Reply:
		a.waiting.fetched(m.Fetch.Ticket, m.Fetch.Data, m.Fetch.Found)
	default:
		a.supply(*m.Fetch)
	}
}

// Report queues a step in a rank's life.
func (a *agent) Report(event job.Event) {
	a.events = append(a.events, event)
	a.orphanGrace.takeover.Follow(event)
	a.endOrphanGraceIfIdle()
	a.endIfAloneAndDone(event.Kind == job.Aborted)
}

func (a *agent) flushEvents() {
	if len(a.events) > 0 {
		a.parent.Send(&wire.Message{Events: a.events})
		a.sampling.follow(a.events)
		a.events = a.events[:0]
	}
}

// send sends a message to the launcher, after the events that came before it.
func (a *agent) send(m *wire.Message) {
	a.flushEvents()
	a.parent.Send(m)
}

// Fault tells the launcher of a job that could not start, or with 0 of a node that is unusable.
func (a *agent) Fault(id job.ID, err error) {
	a.send(&wire.Message{Fault: &wire.Fault{Node: a.setup.Node, Job: id, Failure: job.AsFailure(err)}})
}

// begin connects the agents below, and has the node prepared.
func (a *agent) begin(setup *wire.Setup) {
	a.setup = setup
	a.ticker.Reset(deadlines.Step(setup.Remote.Timeout))
	a.watchParent()

	a.streams.begin(setup.Node, min(len(setup.Below), setup.Remote.FanOut))
	a.tree = tree.New(tree.Config{
		Self: setup.Node, Connect: a.options.Method(setup).Connect, Up: a.route, Chunk: a.streams.relay,
		Post: func(event tree.Event) { a.Post(func() { a.fromBelow(event) }) },
	})
	a.tree.Grow(*setup, setup.Below, setup.Remote.FanOut)

	a.departure.busy.Go(func() { ranks.ReserveFor(likelyRanks(setup)) })
	a.departure.busy.Go(a.prepare)
}

// watchParent decides what the parent's silence means. It may only be stopped or asleep, so as a rule the ranks go on
// while the connection stands. A job that may run again must end by the time that its launcher counts on.
func (a *agent) watchParent() {
	setup := a.setup
	switch {
	case setup.Direct, setup.Traits.Relayed: // A parent on the same machine cannot be cut off.
	case setup.Remote.TimeoutStated, setup.State.MayRunAgain():
		a.parent.Watch(setup.Remote.Timeout)
	}
}

func (a *agent) fromBelow(event tree.Event) {
	a.tree.Handle(event)
	a.leaveIfDone()
}
