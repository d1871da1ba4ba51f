package pool

import (
	"context"
	"io"
	"net"

	"tutti/internal/tree/tunnel"
	"tutti/internal/tree/wire"
)

// callID names a tunnel that a daemon has opened, for a connection from one of its node's scripts.
type callID struct {
	node int
	id   uint64
}

// answerCall serves the caller as if it had come to the pool's own socket. That takes no descriptor.
func (p *Pool) answerCall(m *wire.Tunnel) {
	call, guest := callID{m.Node, m.ID}, p.tunnels.open[m.Call.Guest]
	if guest == nil || guest.client.script == nil {
		p.toDaemon(call.node, call.id, wire.Tunnel{Close: true})
		return
	}

	end := tunnel.New(func(m wire.Tunnel) { p.post(func() { p.toDaemon(call.node, call.id, m) }) })
	p.tunnels.calls[call] = end
	inner, outer := net.Pipe()
	p.workers.Go(func() {
		defer context.AfterFunc(p.life, end.Cut)()
		end.Carry(outer)
		p.post(func() { delete(p.tunnels.calls, call) })
	})

	caller := guest.client.script
	p.workers.Go(func() { p.serveCall(caller, m.Call.Suffix, inner) })
}

// serveCall runs off the loop.
func (p *Pool) serveCall(caller *script, suffix string, conn io.ReadWriteCloser) {
	defer func() { _ = conn.Close() }()
	switch suffix {
	case wire.AgentsSuffix:
		p.attach(conn)
	case wire.SupervisorSuffix:
		p.serveSupervisor(caller, conn)
	default:
		c := newClient(conn)
		c.parent = caller
		p.serveClient(c)
	}
}

func (p *Pool) cutCalls(node int) {
	for call, end := range p.tunnels.calls {
		if call.node == node {
			end.Cut()
		}
	}
}
