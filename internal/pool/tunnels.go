package pool

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"

	"tutti/internal/job"
	"tutti/internal/tree/tunnel"
	"tutti/internal/tree/wire"
)

// passage is the tunnel to one agent. It lasts until the daemon says that the agent is gone.
type passage struct {
	id     uint64
	node   int
	client *client
	// ticket is the client's number for it.
	ticket uint64
	end    *tunnel.End
}

type tunnels struct {
	open map[uint64]*passage
	last uint64
	// lost holds the fate of each lost node, for the clients that ask for an agent there later.
	lost map[int]string
}

func newTunnels() tunnels { return tunnels{open: map[uint64]*passage{}, lost: map[int]string{}} }

// attach runs off the loop for as long as a client's connection to an agent.
func (p *Pool) attach(conn io.ReadWriteCloser) {
	var asked wire.Attach
	err := binary.Read(conn, binary.LittleEndian, &asked)
	if err != nil {
		return
	}

	var end *tunnel.End
	if p.call(func() { end = p.openTunnel(asked) }) && end != nil {
		defer context.AfterFunc(p.life, end.Cut)()
		end.Carry(conn)
	}
}

// openTunnel gives nil if there is no way to the node.
func (p *Pool) openTunnel(asked wire.Attach) *tunnel.End {
	c, node := p.jobs.clients[int(asked.Client)], int(asked.Node)
	if c == nil || c.gone {
		return nil
	}
	if !p.fleet.States.IsReady(node) || p.shutdown.dismissed {
		fate := wire.Fate{Node: node, Text: cmp.Or(p.tunnels.lost[node], errEnded().Message)}
		c.tell(wire.Pool{Ticket: asked.Ticket, Fate: &fate})
		return nil
	}

	p.tunnels.last++
	t := &passage{id: p.tunnels.last, node: node, client: c, ticket: asked.Ticket}
	t.end = tunnel.New(func(m wire.Tunnel) { p.post(func() { p.toDaemon(node, t.id, m) }) })
	p.tunnels.open[t.id], c.tunnels[t.id] = t, t

	open := wire.Tunnel{Open: &asked.Guest}
	if c.script != nil {
		open.Script = c.script.Address
	}
	p.toDaemon(node, t.id, open)
	return t.end
}

func (p *Pool) toDaemon(node int, id uint64, m wire.Tunnel) {
	m.Node, m.ID, m.Down = node, id, true
	p.fleet.Tree.Forward(&wire.Message{Tunnel: &m})
}

func (p *Pool) fromDaemon(m *wire.Tunnel) {
	t, call := p.tunnels.open[m.ID], p.scripts.calls[callID{m.Node, m.ID}]
	switch {
	case m.Call != nil:
		p.scripts.answerCall(m)
	case call != nil:
		call.Receive(m)
	case t == nil:
	case m.Ended != nil:
		t.end.Receive(&wire.Tunnel{Close: true}) // an agent that never started has sent none
		p.closeTunnel(t, m.Ended.Text)
	default:
		t.end.Receive(m)
	}
}

func (p *Pool) closeTunnel(t *passage, fate string) {
	delete(p.tunnels.open, t.id)
	delete(t.client.tunnels, t.id)
	t.client.tell(wire.Pool{Ticket: t.ticket, Fate: &wire.Fate{Node: t.node, Text: fate}})
	p.retireIfGone(t.client)
}

func (p *Pool) loseTunnels(node int, failure *job.Failure) {
	fate := cmp.Or(failure.Fate, failure.Message)
	p.tunnels.lost[node] = fate
	p.scripts.cutCalls(node)
	for _, t := range p.tunnels.open {
		if t.node == node {
			t.client.noteLoss(node)
			t.end.Cut()
			p.closeTunnel(t, fate)
		}
	}
}
