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
func (all *scripts) answerCall(m *wire.Tunnel) {
	call, guest := callID{m.Node, m.ID}, all.pool.tunnels.open[m.Call.Guest]
	if guest == nil || guest.client.script == nil {
		all.pool.toDaemon(call.node, call.id, wire.Tunnel{Close: true})
		return
	}

	end := tunnel.New(func(m wire.Tunnel) { all.pool.post(func() { all.pool.toDaemon(call.node, call.id, m) }) })
	all.calls[call] = end
	inner, outer := net.Pipe()
	all.pool.workers.Go(func() {
		defer context.AfterFunc(all.pool.life, end.Cut)()
		end.Carry(outer)
		all.pool.post(func() { delete(all.calls, call) })
	})

	caller := guest.client.script
	all.pool.workers.Go(func() { all.serveCall(caller, m.Call.Suffix, inner) })
}

// serveCall runs off the loop.
func (all *scripts) serveCall(caller *script, suffix string, conn io.ReadWriteCloser) {
	defer func() { _ = conn.Close() }()
	switch suffix {
	case wire.AgentsSuffix:
		all.pool.attach(conn)
	case wire.SupervisorSuffix:
		all.serveSupervisor(caller, conn)
	default:
		c := newClient(conn)
		c.parent = caller
		all.pool.serveClient(c)
	}
}

func (all *scripts) cutCalls(node int) {
	for call, end := range all.calls {
		if call.node == node {
			end.Cut()
		}
	}
}
