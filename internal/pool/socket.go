package pool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"sync"

	"tutti/internal/sys/usersock"
	"tutti/internal/tree/wire"
)

// socket is where clients connect. Its names are abstract, so no crash leaves them behind, and only this user is heard.
type socket struct {
	name            string
	clients, agents *usersock.Listener
	// room is how many clients are served at once. Further ones wait in the kernel's backlog.
	room int
	// short is called when a connection finds no descriptor.
	short func()
}

func listen() (*socket, error) {
	s := &socket{name: fmt.Sprintf("@tutti-pool-%d-%s", os.Geteuid(), rand.Text()[:16])}
	var errClients, errAgents error
	s.agents, errAgents = usersock.Listen(s.name + wire.AgentsSuffix)
	s.clients, errClients = usersock.Listen(s.name)

	err := errors.Join(errClients, errAgents)
	if err != nil {
		s.close()
		return nil, fmt.Errorf("cannot open the pool's socket: %w", err)
	}
	return s, nil
}

// serve gives each connection a goroutine, and closes it when that returns or ctx ends.
func (s *socket) serve(ctx context.Context, client func(*net.UnixConn), agent func(io.ReadWriteCloser)) {
	s.clients.Short, s.agents.Short = s.short, s.short

	var serving sync.WaitGroup
	serving.Go(func() { s.clients.Serve(ctx, s.room, client) })
	attach := func(conn *net.UnixConn) { agent(conn) }
	serving.Go(func() { s.agents.Serve(ctx, math.MaxInt32, attach) }) // The leases bound these.
	serving.Wait()
}

func (s *socket) close() {
	for _, listener := range []*usersock.Listener{s.clients, s.agents} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}
