package daemon

import (
	"context"
	"syscall"

	"tutti/internal/start"
	"tutti/internal/sys/sigaction"
	"tutti/internal/tree/tunnel"
	"tutti/internal/tree/wire"
)

// guests are the agents that a daemon has started for jobs, by the numbers of their tunnels. Each stays until all its
// processes are gone.
type guests map[uint64]guest

type guest struct {
	end *tunnel.End
	// signals takes the scheduler's, and is nil outside a step.
	signals       chan syscall.Signal
	endsAtSilence bool
}

// host starts an agent, unless the daemon is leaving. The pool learns of that from the end of the link. script is the
// address of the one that the agent is to run, or "".
func (d *daemon) host(id uint64, asked wire.Guest, script string) {
	if d.phase != serving {
		return
	}

	node, send := d.setup.Node, d.sender(id)
	g := guest{end: tunnel.New(send), endsAtSilence: asked.EndsAtSilence}
	if d.setup.Traits.Signalled {
		g.signals = make(chan syscall.Signal, sigaction.Last)
	}
	d.guests[id] = g

	go func() {
		fate := d.carry(id, script, g.end, d.options.Guests(asked, g.signals))
		send(wire.Tunnel{Ended: &wire.Fate{Node: node, Text: fate}})
		d.post(func() { delete(d.guests, id) })
	}()
}

// sender returns the way to the pool for one tunnel.
func (d *daemon) sender(id uint64) func(wire.Tunnel) {
	return func(m wire.Tunnel) {
		m.Node, m.ID = d.setup.Node, id
		d.pool.Send(&wire.Message{Tunnel: &m})
	}
}

// carry lasts as long as a guest, and says how that ended.
func (d *daemon) carry(id uint64, script string, end *tunnel.End, method start.Method) (fate string) {
	stopListening, err := d.listenFor(id, script)
	if err != nil {
		return err.Error()
	}
	defer stopListening()

	conn, err := method.Connect(context.Background(), start.Route{})
	if err != nil {
		return err.Error()
	}
	end.Carry(conn)
	return conn.End(context.Background())
}

func (all guests) receive(m *wire.Tunnel) {
	g, known := all[m.ID]
	switch {
	case !known:
	case m.Close: // The client has gone, and an agent that no longer reads must not keep its cores.
		g.end.Cut()
	default:
		g.end.Receive(m)
	}
}

// pass drops a signal for a guest for which as many still wait as there are kinds.
func (all guests) pass(number syscall.Signal) {
	for _, g := range all {
		select {
		case g.signals <- number:
		default:
		}
	}
}

// dismiss cuts the guests off, whereupon they end like any agent that has lost its parent.
func (all guests) dismiss() {
	for _, g := range all {
		g.end.Cut()
	}
}

// dismissAtSilence cuts off the guests whose jobs may run again elsewhere, and so must not outlast a silent pool.
func (all guests) dismissAtSilence() {
	for _, g := range all {
		if g.endsAtSilence {
			g.end.Cut()
		}
	}
}
