package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// branch is one child and the agents below it.
type branch struct {
	setup  wire.Setup
	routes []start.Route // the child's first
	window int
	// standIn marks a child that was tried because the branch's first could not be reached.
	standIn bool

	// The loop's own.
	link *wire.Link // nil until it is connected
	bye  bool
	// introduced means that it has been told of every job.
	introduced bool
}

// Event is news of a branch. Exactly one of the fields after the branch is set.
type Event struct {
	branch    *branch
	connected *wire.Link
	message   *wire.Message
	// unreachable and ended are a branch's last. An end that the owner chose has no failure.
	unreachable error
	ended       *branchEnd
}

type branchEnd struct {
	failure   *job.Failure
	ranksGone bool
}

// stuck is why the link of an agent that has given up on a step was closed.
type stuck string

func (s stuck) Error() string { return string(s) }

// serve runs for the whole life of a branch.
func (t *Tree) serve(b *branch) {
	setup := b.setup
	setup.Route, setup.Below = b.routes[0], b.routes[1:]
	conn, err := t.connect(setup.Route)
	if err != nil {
		t.config.Post(Event{branch: b, unreachable: err})
		return
	}

	if makeshift, is := conn.(start.Fallback); is {
		var warnings []string
		warnings, setup.Remote = makeshift.Instead()
		setup.Warnings = slices.Concat(setup.Warnings, warnings)
	}

	l := wire.New(conn, link.Options{Window: b.window})
	defer context.AfterFunc(t.caring, l.Close)()
	l.Send(&wire.Message{Setup: &setup})
	if !setup.Remote.Unwatched {
		l.WatchUnless(setup.Remote.Timeout, t.config.Suspended)
	}
	if !setup.Direct {
		l.KeepAlive(setup.Remote.Timeout)
	}
	t.config.Post(Event{branch: b, connected: l})

	var reason error
	l.Start(wire.Handler{
		Relay: t.config.Self != Root,
		Message: func(m *wire.Message) {
			if m.Stuck != "" {
				_ = l.Fail(stuck(m.Stuck))
				return
			}
			t.config.Post(Event{branch: b, message: m})
		},
		Chunk:  func(chunk link.Chunk) { t.config.Chunk(chunk, func() { l.Release(chunk) }) },
		Closed: func(err error) { reason = err },
	})
	l.Wait()

	ctx, kill := context.WithCancel(t.caring)
	defer kill()
	if _, isStuck := errors.AsType[stuck](reason); isStuck || errors.Is(reason, link.ErrSilent) {
		kill()
	}
	fate := conn.End(ctx)
	t.config.Post(Event{branch: b, ended: &branchEnd{lossOf(setup, reason, fate), areRanksGone(setup, reason, fate)}})
}

// areRanksGone reports whether the end of a link proves that of the node's ranks. A dialled link has no carrier
// that could close it, so only the agent's own end does that in good order.
func areRanksGone(setup wire.Setup, reason error, fate string) bool {
	closedByAgent := errors.Is(reason, io.EOF) || errors.Is(reason, io.ErrUnexpectedEOF)
	return setup.Direct || setup.IsDialled(setup.Remote) && closedByAgent || bootstrap.TellsOfDeath(fate)
}

func (t *Tree) connect(route start.Route) (start.Conn, error) {
	t.connecting <- struct{}{}
	defer func() { <-t.connecting }()
	if t.growing.Err() != nil {
		return nil, t.growing.Err()
	}
	return t.config.Connect(t.growing, route)
}

func lossOf(setup wire.Setup, reason error, fate string) *job.Failure {
	cause, why := job.CauseNodeLost, "its connection closed"
	step, isStuck := errors.AsType[stuck](reason)
	switch {
	case errors.Is(reason, link.ErrClosed):
		return nil
	case errors.Is(reason, link.ErrSilent):
		cause, why = job.CauseNodeSilent, start.NoAnswer(setup.Remote.Timeout)
	case isStuck:
		cause = job.CauseNodeSilent
		why = fmt.Sprintf("tutti's agent has been %s for %v (--node-timeout)", step, setup.Remote.Timeout)
	case fate != "":
		why = fate
	case !errors.Is(reason, io.EOF):
		why = reason.Error()
	}

	failure := job.Errorf("lost %s: %s", setup.Host, why)
	failure.Cause, failure.Host, failure.Fate = cause, setup.Host, why
	if isStuck {
		failure.Advice = "look there for a file system or a driver that hangs"
	}
	return failure
}

// Handle takes an event that was posted.
func (t *Tree) Handle(event Event) {
	b := event.branch
	switch {
	case event.connected != nil:
		t.connected(b, event.connected)
	case event.message != nil:
		t.fromBelow(b, event.message)
	case event.unreachable != nil:
		t.remove(b)
		t.unreachable(b, event.unreachable)
	default:
		t.remove(b)
		if !b.bye && event.ended.failure != nil {
			t.lose(b, *event.ended)
		}
	}
}

func (t *Tree) connected(b *branch, l *wire.Link) {
	b.link = l
	if t.paused {
		l.Pause()
	}
	if t.growing.Err() != nil {
		l.Close()
	}
}

// unreachable is final only for the launcher. An agent hands the child to it, and gives the rest of the branch to the
// next member. If that cannot be reached either, the agent probably can reach nobody, and hands them all back.
func (t *Tree) unreachable(b *branch, err error) {
	switch {
	case t.growing.Err() != nil:
	case t.config.Self == Root:
		t.lose(b, branchEnd{failure: job.AsFailure(err), ranksGone: true})
	case b.standIn || len(b.routes) == 1:
		t.handBack(b.routes)
	default:
		t.add(&branch{setup: b.setup, routes: b.routes[1:], window: b.window, standIn: true})
		t.handBack(b.routes[:1])
	}
}

func (t *Tree) handBack(routes []start.Route) {
	for _, route := range routes {
		delete(t.route, route.Node)
	}
	t.config.Up(&wire.Message{Unreachable: routes})
}

func (t *Tree) lose(b *branch, how branchEnd) {
	fault := &wire.Fault{Node: b.routes[0].Node, Failure: how.failure, RanksGone: how.ranksGone}
	for _, route := range b.routes {
		if t.route[route.Node] == b {
			fault.Lost = append(fault.Lost, route.Node)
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
		t.gather(b, *m.Part)
	case m.Unreachable != nil:
		t.handBack(m.Unreachable)
	default:
		below := t.Forward(m)
		if !below {
			t.config.Up(m)
		}
	}
}
