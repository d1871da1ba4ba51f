// Package daemon is the process that a pool keeps on each of its nodes. It describes the node once, and then starts
// an agent for each job there and carries that agent's link. It has no ranks and no daemons below it. The launches
// of the scripts on its node reach the pool through it.
//
// One goroutine, the loop, owns the daemon's state and never blocks. Everything else hands it functions to run.
package daemon

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"tutti/internal/agent"
	"tutti/internal/agent/watchdog"
	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/link"
	"tutti/internal/tree/tunnel"
	"tutti/internal/tree/wire"
)

const (
	// setupLimit ends the wait for a pool that vanished before it could say how long to wait for it.
	setupLimit = 10 * time.Minute
	// guestsLimit is how long guests get to end once they must. The keeper then cleans up instead.
	guestsLimit = 3 * time.Second
)

// Options are a daemon's ties to its process.
type Options struct {
	Node Node
	// Guests returns the way to start a job's agent on this node. The channel brings the scheduler's signals for that
	// agent, and is nil outside a step.
	Guests func(wire.Guest, <-chan syscall.Signal) start.Method
	Stops  <-chan agent.Stop
	// StepSignals brings the scheduler's signals to the keeper.
	StepSignals <-chan syscall.Signal
}

// phase is how far a daemon has got with leaving. It only ever rises.
type phase uint8

const (
	serving    phase = iota
	dismissing       // It waits for its guests, and for the node's preparation.
	cleaning
	done // It waits for the pool to close the link, since closing first could destroy its last message.
)

type daemon struct {
	options Options
	pool    *wire.Link
	posts   chan func()
	ticker  *time.Ticker
	// linked ends with the link to the pool, and life with the loop.
	linked, life context.Context
	unlink       context.CancelFunc

	// setup is nil until the pool has sent it.
	setup     *wire.Setup
	preparing bool
	guests    guests
	calls     calls
	watchdog  watchdog.Watchdog
	orphan    signals.Orphan

	phase phase
	// overdue fires when a daemon that has lost its pool has waited long enough for its guests.
	overdue <-chan time.Time
	err     error
}

// Serve serves a pool to the end. After agent.ErrStuck, only the exit of its process frees all that it holds.
func Serve(conn io.ReadWriteCloser, options Options) error {
	life, end := context.WithCancel(context.Background())
	defer end()
	d := &daemon{
		options: options, pool: wire.New(conn, link.Options{Window: 1, Answering: true}),
		posts: make(chan func(), 1024), ticker: time.NewTicker(setupLimit), life: life, guests: guests{},
	}
	defer d.ticker.Stop()
	d.calls.open = map[uint64]*tunnel.End{}
	d.linked, d.unlink = context.WithCancel(life)

	d.pool.Start(wire.Handler{
		Message: func(m *wire.Message) { d.post(func() { d.fromPool(m) }) },
		Chunk:   func(link.Chunk) {},
		Closed:  func(reason error) { d.post(func() { d.losePool(reason) }) },
	})
	d.loop()
	return d.err
}

func (d *daemon) loop() {
	for d.phase != done || d.linked.Err() == nil {
		select {
		case task := <-d.posts:
			task()
		case stop := <-d.options.Stops:
			d.stopped(stop)
		case number := <-d.options.StepSignals:
			d.stepSignalled(number)
		case <-d.ticker.C:
			d.tick()
		case <-d.overdue:
			d.phase, d.err = done, agent.ErrStuck
		}
		d.cleanUpIfIdle()
	}
}

func (d *daemon) post(task func()) {
	select {
	case d.posts <- task:
	case <-d.life.Done():
	}
}

// tick shows the pool that the loop turns. If some step has made no progress, it has the pool drop this node.
func (d *daemon) tick() {
	if d.setup == nil {
		d.pool.Close()
		return
	}

	d.pool.Beat()
	step := d.watchdog.Tick()
	if step != "" {
		d.phase, d.err = done, agent.ErrStuck
		d.pool.Send(&wire.Message{Stuck: step})
	}
}

func (d *daemon) fromPool(m *wire.Message) {
	switch {
	case d.setup == nil && m.Setup != nil:
		d.begin(m.Setup)
	case d.setup == nil:
	case m.Tunnel != nil && m.Tunnel.Open != nil:
		d.host(m.Tunnel.ID, *m.Tunnel.Open, m.Tunnel.Script)
	case m.Tunnel != nil && m.Tunnel.ID >= wire.FirstCall:
		d.calls.receive(m.Tunnel)
	case m.Tunnel != nil:
		d.guests.receive(m.Tunnel)
	case m.Shutdown != nil:
		d.dismiss()
	}
}

func (d *daemon) begin(setup *wire.Setup) {
	d.setup, d.preparing = setup, true
	d.ticker.Reset(deadlines.Step(setup.Remote.Timeout))

	// A silent pool may only be stopped or asleep, so as a rule its jobs go on while the connection stands.
	switch {
	case setup.Direct: // A pool on the same machine cannot be cut off.
	case setup.Remote.TimeoutStated:
		d.pool.Watch(setup.Remote.Timeout)
	default:
		d.pool.OnSilence(setup.Remote.Timeout, func() { d.post(d.guests.dismissAtSilence) })
	}
	go d.prepare()
}

// prepare runs off the loop.
func (d *daemon) prepare() {
	defer d.post(func() { d.preparing = false })
	ready, err := d.options.Node.Prepare(d.setup, d.watchdog.Step)
	if err != nil {
		d.pool.Send(&wire.Message{Fault: &wire.Fault{Node: d.setup.Node, Failure: job.AsFailure(err)}})
		return
	}

	d.pool.Send(&wire.Message{Ready: ready})
	defer d.watchdog.Step("removing the files of dead launches")()
	d.options.Node.RemoveDeadLaunches()
}

// stopped has the pool take this node out of use.
func (d *daemon) stopped(stop agent.Stop) {
	if d.setup == nil {
		d.err = stop
		d.pool.Close()
		return
	}

	fault := stop.Fault(d.setup)
	if fault != nil {
		d.pool.Send(&wire.Message{Fault: fault})
	}
}

// stepSignalled gives a signal of the scheduler's to this node's guests only, since every node gets its own.
func (d *daemon) stepSignalled(number syscall.Signal) {
	if d.setup == nil {
		if signals.IsEnding(number) {
			d.stopped(agent.Stop{Signal: number})
		}
		return
	}
	if !d.setup.Traits.Signalled { // The scheduler leaves other nodes out, so each launcher passes its own copy on.
		return
	}

	d.pool.Send(&wire.Message{StepSignal: number})
	d.guests.pass(number)
	warned := number == syscall.SIGTERM && d.orphan.Warn(time.Now())
	if warned && d.orphan.Outlasts() {
		d.outlastPool()
	}
}

func (d *daemon) losePool(reason error) {
	d.unlink()
	if d.setup == nil {
		d.phase = done
		return
	}

	d.dismiss()
	outlasts := d.setup.Traits.Signalled && d.orphan.Lose(time.Now(), errors.Is(reason, link.ErrSilent))
	switch {
	case d.phase != dismissing:
	case outlasts:
		d.outlastPool()
	default:
		d.overdue = time.After(guestsLimit)
	}
}

// outlastPool gives the guests, which follow the same rule, all the time that their ranks have.
func (d *daemon) outlastPool() {
	d.overdue = nil
	killAt := d.orphan.KillAt(d.setup.Signals, d.setup.Grace)
	if d.phase == dismissing && !killAt.IsZero() {
		d.overdue = time.After(time.Until(killAt) + guestsLimit)
	}
}

func (d *daemon) dismiss() {
	d.phase = max(d.phase, dismissing)
	d.guests.dismiss()
}

func (d *daemon) cleanUpIfIdle() {
	if d.phase != dismissing || d.preparing || len(d.guests) > 0 {
		return
	}
	d.phase, d.overdue = cleaning, nil

	go func() {
		d.options.Node.Clean(d.linked, d.setup, d.watchdog.Step)
		d.post(func() {
			d.phase = done
			d.pool.Send(&wire.Message{Bye: true})
		})
	}()
}
