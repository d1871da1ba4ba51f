package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/agent"
	"tutti/internal/agent/node"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// These tests play a pool, a node and the guests, on a clock that only waiting advances.

const (
	nodeTimeout = time.Minute
	// guestsTime is how long a guest's processes last once it is cut off.
	guestsTime = time.Hour
)

type playedNode struct{ hangsFor time.Duration }

func (n playedNode) Prepare(_ *wire.Setup, step node.Step) (*wire.Ready, error) {
	defer step("reading a file")()
	time.Sleep(n.hangsFor)
	return &wire.Ready{}, nil
}

func (playedNode) RemoveDeadLaunches()                           {}
func (playedNode) Clean(context.Context, *wire.Setup, node.Step) {}

type playedPool struct {
	*wire.Link
	heard       chan *wire.Message
	stepSignals chan syscall.Signal
	// cutOff brings each guest whose link ends, and forGuests the signals that any guest has been passed by then.
	cutOff    chan wire.Guest
	forGuests chan syscall.Signal
	served    chan error
}

func serve(t *testing.T, setup wire.Setup, own Node) *playedPool {
	near, far := net.Pipe()
	p := &playedPool{
		Link: wire.New(near, link.Options{Window: 1}), heard: make(chan *wire.Message, 16),
		stepSignals: make(chan syscall.Signal), cutOff: make(chan wire.Guest, 2),
		forGuests: make(chan syscall.Signal, 2), served: make(chan error, 1),
	}
	p.Start(wire.Handler{Message: func(m *wire.Message) { p.heard <- m }, Closed: func(error) {}})
	go func() { p.served <- Serve(far, Options{Node: own, Guests: p.guest, StepSignals: p.stepSignals}) }()
	t.Cleanup(func() {
		p.Close()
		time.Sleep(2 * guestsTime)
	})

	setup.Remote.Timeout = nodeTimeout
	p.Send(&wire.Message{Setup: &setup})
	return p
}

func (p *playedPool) guest(asked wire.Guest, passed <-chan syscall.Signal) start.Method {
	return starttest.Method{Serve: func(_ start.Route, conn io.ReadWriteCloser) string {
		_, _ = io.Copy(io.Discard, conn)
		for len(passed) > 0 {
			p.forGuests <- <-passed
		}
		p.cutOff <- asked
		time.Sleep(guestsTime)
		return ""
	}}
}

func (p *playedPool) open(id uint64, guest wire.Guest) {
	p.Send(&wire.Message{Tunnel: &wire.Tunnel{ID: id, Down: true, Open: &guest}})
	synctest.Wait()
}

func TestASilentPoolCostsOnlyTheJobsThatMayRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := serve(t, wire.Setup{}, playedNode{})
		p.open(1, wire.Guest{})
		p.open(2, wire.Guest{EndsAtSilence: true})

		time.Sleep(10 * nodeTimeout)
		if cut := len(p.cutOff); cut != 1 || !(<-p.cutOff).EndsAtSilence || len(p.served) > 0 {
			t.Errorf("got %d guests cut off, want only the second, and a daemon that goes on", cut)
		}
	})
}

func TestHowLongADaemonWaitsForItsGuestsWithoutAPool(t *testing.T) {
	inStep := wire.Setup{Traits: start.Traits{Signalled: true}, Grace: time.Minute}
	withGrace := inStep
	withGrace.Signals.GraceStated = true

	for name, c := range map[string]struct {
		setup        wire.Setup
		before, late bool // when the scheduler's SIGTERM comes, if it does
		want         time.Duration
	}{
		"outside a step":   {want: guestsLimit},
		"with no warning":  {setup: inStep, want: signals.Window + guestsLimit},
		"after a warning":  {setup: inStep, before: true, want: guestsTime},
		"with a late one":  {setup: inStep, late: true, want: guestsTime},
		"with --grace too": {setup: withGrace, before: true, want: time.Minute + guestsLimit},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := serve(t, c.setup, playedNode{})
				p.open(1, wire.Guest{})
				if c.before {
					p.stepSignals <- syscall.SIGTERM
				}
				lostAt := time.Now()
				p.Close()
				if c.late {
					synctest.Wait()
					p.stepSignals <- syscall.SIGTERM
				}

				err := <-p.served
				gaveUp := errors.Is(err, agent.ErrStuck)
				if got := time.Since(lostAt); got != c.want || gaveUp != (c.want < guestsTime) {
					t.Errorf("got %v after %v, want an end after %v", err, got, c.want)
				}
				if c.before && len(p.forGuests) != 1 {
					t.Errorf("got %d signals for the guest, want 1", len(p.forGuests))
				}
			})
		})
	}
}

func TestADaemonNamesTheStepInWhichItHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := serve(t, wire.Setup{}, playedNode{hangsFor: time.Hour})
		if m := <-p.heard; m.Stuck != "reading a file" {
			t.Errorf("got %+v, want the name of the step", m)
		}

		p.Close()
		err := <-p.served
		if !errors.Is(err, agent.ErrStuck) {
			t.Errorf("got %v, want %v", err, agent.ErrStuck)
		}
	})
}
