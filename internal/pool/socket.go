package pool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// socket is where clients connect. Its names are abstract, so no crash leaves them behind, and only this user is heard.
type socket struct {
	name            string
	clients, agents *net.UnixListener
	// room is how many clients are served at once. Further ones wait in the kernel's backlog.
	room int
	// short is called when a connection finds no descriptor.
	short func()
}

func listen() (*socket, error) {
	s := &socket{name: fmt.Sprintf("@tutti-pool-%d-%s", os.Geteuid(), rand.Text()[:16])}
	var errClients, errAgents error
	s.agents, errAgents = net.ListenUnix("unix", &net.UnixAddr{Name: s.name + wire.AgentsSuffix})
	s.clients, errClients = net.ListenUnix("unix", &net.UnixAddr{Name: s.name})

	err := errors.Join(errClients, errAgents)
	if err != nil {
		s.close()
		return nil, fmt.Errorf("cannot open the pool's socket: %w", err)
	}
	return s, nil
}

// serve gives each connection a goroutine, and closes it when that returns or ctx ends.
func (s *socket) serve(ctx context.Context, client, agent func(*net.UnixConn)) {
	var serving sync.WaitGroup
	serving.Go(func() { s.acceptAll(ctx, s.clients, s.room, client) })
	serving.Go(func() { s.acceptAll(ctx, s.agents, math.MaxInt32, agent) }) // leases bound these
	serving.Wait()
}

func (s *socket) acceptAll(ctx context.Context, listener *net.UnixListener, most int, handle func(*net.UnixConn)) {
	var handling sync.WaitGroup
	defer handling.Wait()
	places := make(chan struct{}, most)
	for {
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
			return
		}
		conn := s.accept(ctx, listener)
		if conn == nil {
			return
		}

		handling.Go(func() {
			defer func() { <-places }()
			defer func() { _ = conn.Close() }()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			handle(conn)
		})
	}
}

// accept returns the next connection of this user's, or nil when ctx has ended.
func (s *socket) accept(ctx context.Context, listener *net.UnixListener) *net.UnixConn {
	const pause = 100 * time.Millisecond
	for ctx.Err() == nil {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, syscall.EMFILE) {
			s.short()
		}
		if err != nil {
			select { // descriptors may be short for a while
			case <-time.After(pause):
			case <-ctx.Done():
			}
			continue
		}

		_, own := proc.PeerOf(conn)
		if own {
			return conn
		}
		_ = conn.Close()
	}
	return nil
}

func (s *socket) close() {
	for _, listener := range []*net.UnixListener{s.clients, s.agents} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}
