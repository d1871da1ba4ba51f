package client

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"slices"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/tree/wire"
)

// Method starts agents through the pool's daemons.
type Method struct {
	start.Simple
	Client *Client
}

// Traits are those that the pool gives.
func (m Method) Traits() start.Traits { return m.Client.Traits }

// Start adds what the pool's scheduler has said of each node.
func (m Method) Start(_ context.Context, routes []start.Route) (start.Wave, error) {
	m.Client.mu.Lock()
	defer m.Client.mu.Unlock()
	routes = slices.Clone(routes)
	for i, route := range routes {
		routes[i].Grant = m.Client.grants[route.Node]
	}
	return start.Wave{Routes: routes}, nil
}

// Connect opens a tunnel, at whose other end the daemon starts an agent.
func (m Method) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	c := m.Client
	socket, err := dial(ctx, c.address+wire.AgentsSuffix)
	if errors.Is(err, errAbsent) {
		err = errGone()
	}
	if err != nil {
		failure := start.Failure(route.Host, "cannot start on %s: %v", route.Host, err)
		return nil, failure.Advise("%s", job.AsFailure(err).Advice)
	}

	fate := c.openRequest()
	attach := wire.Attach{Client: int64(c.Client), Node: int64(route.Node), Ticket: fate.ticket, Guest: c.guest}
	_ = binary.Write(socket, binary.LittleEndian, attach) // the link finds out if the pool has gone
	return conn{socket, c, fate}, nil
}

// Inquire waits for the reason that the pool has been given, or asks for it if the daemons get no signal.
func (m Method) Inquire(ctx context.Context) start.Reason {
	if !m.Client.Traits.Signalled {
		return m.askWhyEnded(ctx)
	}
	select {
	case reason := <-m.Client.reasons:
		return reason
	case <-ctx.Done():
	case <-m.Client.life.Done():
	}
	return start.OnlySignal()
}

func (m Method) askWhyEnded(ctx context.Context) start.Reason {
	reply, err := m.Client.ask(ctx, wire.Pool{AskEviction: true})
	if err != nil || reply.Eviction == nil {
		return start.OnlySignal()
	}
	return *reply.Eviction
}

// Suspended asks the pool, which knows the scheduler.
func (m Method) Suspended(ctx context.Context) bool {
	reply, err := m.Client.ask(ctx, wire.Pool{AskSuspended: true})
	return err == nil && reply.Suspended
}

// Close ends an attempt. The launch keeps its cores for the next.
func (m Method) Close(context.Context, start.Aftermath) { m.Client.endAttempt() }

type conn struct {
	*net.UnixConn
	client *Client
	fate   request
}

// End waits for the daemon's word that the agent's processes are gone.
func (c conn) End(ctx context.Context) string {
	defer c.client.closeRequest(c.fate)
	reply, err := c.client.reply(ctx, c.fate.replies)
	switch {
	case err == nil:
		return reply.Fate.Text
	case ctx.Err() != nil:
		return ""
	}
	return err.Error()
}
