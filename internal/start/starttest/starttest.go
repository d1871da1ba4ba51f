// Package starttest is the start method of tests and simulations. An agent is a function at the far end of a pipe.
package starttest

import (
	"context"
	"io"
	"net"

	"tutti/internal/start"
)

// Method runs Serve for each connection.
type Method struct {
	start.Simple
	// Serve plays an agent, and returns its fate. It must return once its connection has closed.
	Serve func(route start.Route, conn io.ReadWriteCloser) (fate string)
	// Refuse, if set, can make a connection fail or wait.
	Refuse func(ctx context.Context, route start.Route) error
}

// Traits are those of no scheduler.
func (Method) Traits() start.Traits { return start.Traits{Way: "in memory"} }

// Connect starts an agent.
func (m Method) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	if m.Refuse != nil {
		err := m.Refuse(ctx, route)
		if err != nil {
			return nil, err
		}
	}

	near, far := net.Pipe()
	c := conn{near, make(chan string, 1)}
	go func() {
		defer far.Close()
		c.fate <- m.Serve(route, far)
	}()
	return c, nil
}

type conn struct {
	net.Conn
	fate chan string
}

func (c conn) End(ctx context.Context) string {
	select {
	case fate := <-c.fate:
		return fate
	case <-ctx.Done():
		return ""
	}
}
