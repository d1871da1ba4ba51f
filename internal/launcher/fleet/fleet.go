// Package fleet is the agents of one launch, as the launcher or the doctor sees them: a start method, the tree that it
// connects, the states of the nodes and the questions that are out.
//
// Its methods belong to the owner's loop and never block, except for Close.
package fleet

import (
	"context"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/nodestate"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// Owner is told what happens, on its loop.
type Owner interface {
	// NodeReady follows each node that has become so, or that has failed without being needed.
	NodeReady(now time.Time)
	// Fault is a failure of a needed node, or of a job. The owner tells States which nodes it gives up.
	Fault(now time.Time, fault *wire.Fault)
	// Message is any other that comes up the tree.
	Message(now time.Time, m *wire.Message)
	// Gone follows ShutDown, when all agents and whatever carried them have ended.
	Gone(now time.Time)
}

// Config describes a fleet.
type Config struct {
	Method  start.Method
	Cluster *sched.Cluster
	// Setup is for all agents. Their places, their number, the traits and the rules are filled in.
	Setup wire.Setup
	Owner Owner
	// Chunk receives output. It runs on a link's goroutine and must not block.
	Chunk func(chunk link.Chunk, release func())
}

// Input is news from one of the fleet's goroutines. Exactly one field is set.
type Input struct {
	below   *tree.Event
	started *wave
	loss    *wave
	closed  bool
	// suspended means that the scheduler has just been found to keep the agents from running.
	suspended bool
}

type stage uint8

const (
	serving stage = iota
	leaving       // ShutDown was sent
	closing       // the agents have gone, and the method is tidying up
)

// Fleet is the agents of one launch.
type Fleet struct {
	Tree   *tree.Tree
	States *nodestate.Table

	config  Config
	inbox   chan Input
	surveys surveys
	stage   stage
	// starting counts the calls of the method's Start that run.
	starting int

	// life ends with Close, and growth with ShutDown.
	life, growth       context.Context
	endLife, stopStart context.CancelFunc
	workers            sync.WaitGroup
}

// New returns a fleet with no agent. Close must follow.
func New(config Config) *Fleet {
	cluster := config.Cluster
	config.Setup.Nodes, config.Setup.Traits = len(cluster.Nodes), config.Method.Traits()
	config.Setup.Rules = cluster.NodeRules
	f := &Fleet{
		config: config, inbox: make(chan Input, 1024), surveys: surveys{open: map[uint64]*survey{}},
	}
	f.life, f.endLife = context.WithCancel(context.Background())
	f.growth, f.stopStart = context.WithCancel(f.life)
	f.States = nodestate.New(nodestate.Config{
		Nodes: cluster.Nodes, Described: cluster.Described, NodeTimeout: config.Setup.Remote.Timeout,
		Patience: config.Setup.Traits.Patience,
	})
	f.Tree = tree.New(tree.Config{
		Self: tree.Root, Connect: config.Method.Connect, Suspended: f.suspended, Up: f.fromBelow, Chunk: config.Chunk,
		Post: func(event tree.Event) { f.post(Input{below: &event}) },
	})
	return f
}

func (f *Fleet) post(input Input) {
	select {
	case f.inbox <- input:
	case <-f.life.Done():
	}
}

// suspended runs off the loop.
func (f *Fleet) suspended(ctx context.Context) bool {
	is := f.config.Method.Suspended(ctx)
	if is {
		f.post(Input{suspended: true})
	}
	return is
}

// Inbox brings what the owner must give to Handle.
func (f *Fleet) Inbox() <-chan Input { return f.inbox }

// Handle takes one input.
func (f *Fleet) Handle(now time.Time, input Input) {
	switch {
	case input.below != nil:
		f.Tree.Handle(*input.below)
	case input.closed:
		f.config.Owner.Gone(now)
	case input.suspended:
		f.States.Want(now, nil) // The nodes that are starting get their full time again.
	case input.started != nil:
		f.starting--
		f.grow(now, input.started)
	case f.stage == serving:
		f.failed(now, input.loss.nodes, &wire.Fault{Failure: input.loss.failure})
	}
	f.closeIfGone()
}

func (f *Fleet) fromBelow(m *wire.Message) {
	now, owner := time.Now(), f.config.Owner
	switch {
	case m.Ready != nil:
		err := f.States.Ready(now, m.Ready)
		if err != nil {
			f.fault(now, &wire.Fault{Node: m.Ready.Node, Failure: job.AsFailure(err)})
			return
		}
		owner.NodeReady(now)
	case m.Findings != nil && !f.States.IsReady(m.Findings.Node):
	case m.Findings != nil:
		f.surveys.found(m.Findings, f.States.Present())
	case m.Unreachable != nil:
		f.Tree.Grow(f.config.Setup, m.Unreachable, len(m.Unreachable))
	case m.Fault != nil:
		f.fault(now, m.Fault)
	default:
		owner.Message(now, m)
	}
}

// Deadline returns when Tick is next due, or zero.
func (f *Fleet) Deadline() time.Time {
	return deadlines.Earliest(f.States.Deadline(), f.surveys.deadline())
}

// Tick tells the fleet the time.
func (f *Fleet) Tick(now time.Time) {
	f.surveys.expire(now)
	failure := f.States.Tick(now)
	if failure != nil && f.stage == serving {
		f.failed(now, f.States.Starting(), &wire.Fault{Failure: failure})
	}
}

// Ask calls done with the answers, by node, of the ready agents that give one within a limit.
func (f *Fleet) Ask(now time.Time, question wire.Survey, limit time.Duration, done func(map[int]*wire.Findings)) {
	if f.States.Present() == 0 || f.stage != serving {
		done(nil)
		return
	}
	question.Ticket = f.surveys.begin(now.Add(limit), f.States.Present(), done)
	f.Tree.Broadcast(&wire.Message{Survey: &question})
}

// ShutDown has the agents clean up and leave, and starts no more.
func (f *Fleet) ShutDown(order wire.Shutdown) {
	f.stage = leaving
	f.stopStart()
	f.Tree.Broadcast(&wire.Message{Shutdown: &order})
	f.closeIfGone()
}

func (f *Fleet) closeIfGone() {
	if f.stage != leaving || f.starting > 0 || !f.Tree.Gone() {
		return
	}
	f.stage = closing
	f.surveys.closeAll()

	var aftermath start.Aftermath
	aftermath.Lost, aftermath.Silent = f.States.Lost()
	f.workers.Go(func() {
		f.config.Method.Close(f.life, aftermath)
		f.post(Input{closed: true})
	})
}

// Close is for after the owner's loop has ended. It kills whatever is left, and waits for the fleet's goroutines,
// unless one is stuck in a file system.
func (f *Fleet) Close() {
	const limit = 3 * time.Second
	f.endLife()
	f.Tree.Abandon()
	if f.stage != closing {
		f.workers.Go(func() { f.config.Method.Close(f.life, start.Aftermath{Silent: true}) })
	}
	deadlines.WaitFor(&f.workers, limit)
}
