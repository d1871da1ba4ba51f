package agent

import (
	"context"
	"syscall"

	"tutti/internal/start"
	"tutti/internal/sys/sigaction"
	"tutti/internal/tree/tunnel"
	"tutti/internal/tree/wire"
)

// hostedAgents are the agents that a pool's daemon has started for jobs, by the numbers of their tunnels.
type hostedAgents map[uint64]hosted

type hosted struct {
	end *tunnel.End
	// signals takes Slurm's, and is nil outside a step.
	signals       chan syscall.Signal
	endsAtSilence bool
}

func (a *agent) fromTunnel(m *wire.Tunnel) {
	end := a.hostedAgents[m.ID].end
	switch {
	case m.Open != nil && a.departure.phase == serving:
		a.host(m.ID, *m.Open)
	case end == nil:
	case m.Close: // the client has gone, and an agent that no longer reads must not keep its cores
		end.Cut()
	default:
		end.Receive(m)
	}
}

func (a *agent) host(id uint64, guest wire.Guest) {
	node := a.setup.Node
	send := func(m wire.Tunnel) {
		m.Node, m.ID = node, id
		a.parent.Send(&wire.Message{Tunnel: &m})
	}
	h := hosted{end: tunnel.New(send), endsAtSilence: guest.EndsAtSilence}
	if a.setup.Traits.Signalled {
		h.signals = make(chan syscall.Signal, sigaction.Last)
	}
	a.hostedAgents[id] = h

	a.departure.busy.Go(func() {
		fate := carry(h.end, a.options.Guests(guest, h.signals))
		send(wire.Tunnel{Ended: &wire.Fate{Node: node, Text: fate}})
		a.Post(func() {
			delete(a.hostedAgents, id)
			a.endOrphanGraceIfIdle()
		})
	})
}

// carry lasts as long as a guest, and says how that ended.
func carry(end *tunnel.End, method start.Method) (fate string) {
	conn, err := method.Connect(context.Background(), start.Route{})
	if err != nil {
		return err.Error()
	}
	end.Carry(conn)
	return conn.End(context.Background())
}

// pass gives each guest a signal of Slurm's, unless as many as there are kinds still wait for it.
func (g hostedAgents) pass(signal syscall.Signal) {
	for _, h := range g {
		select {
		case h.signals <- signal:
		default:
		}
	}
}

// dismiss cuts the guests off, whereupon they end like any agent that has lost its parent.
func (g hostedAgents) dismiss() {
	for _, h := range g {
		h.end.Cut()
	}
}

// dismissAtSilence cuts off the guests that must not outlast a silent pool.
func (g hostedAgents) dismissAtSilence() {
	for _, h := range g {
		if h.endsAtSilence {
			h.end.Cut()
		}
	}
}
