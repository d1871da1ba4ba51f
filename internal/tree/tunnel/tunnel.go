// Package tunnel carries a connection in the messages of a link. Each tunnel has its own credit, so one whose reader
// stops holds up no other.
package tunnel

import (
	"context"
	"io"
	"slices"
	"sync"

	"tutti/internal/tree/wire"
)

// window is how many messages, of at most pieceSize, an end holds for its connection.
const window, pieceSize = 8, 64 << 10

// End is one end of a tunnel.
type End struct {
	conn     io.ReadWriteCloser
	send     func(wire.Tunnel)
	credit   chan struct{}
	incoming chan []byte
	// finished is set once the other end has closed. It belongs to the caller of Receive.
	finished bool
	life     context.Context
	end      context.CancelFunc
}

// New returns an end that can Receive. send must not block for long, and is called from several goroutines.
func New(send func(wire.Tunnel)) *End {
	e := &End{send: send, credit: make(chan struct{}, window), incoming: make(chan []byte, window)}
	e.life, e.end = context.WithCancel(context.Background())
	for range window {
		e.credit <- struct{}{}
	}
	return e
}

// Carry relays a connection until either side has ended, and closes it. Closing must interrupt its Read and Write.
func (e *End) Carry(conn io.ReadWriteCloser) {
	e.conn = conn
	var relaying sync.WaitGroup
	relaying.Go(e.read)
	relaying.Go(e.write)

	<-e.life.Done()
	_ = conn.Close()
	relaying.Wait()
	e.send(wire.Tunnel{Close: true})
}

func (e *End) read() {
	defer e.end()
	buffer := make([]byte, pieceSize)
	for {
		n, err := e.conn.Read(buffer)
		if err != nil {
			return
		}
		select {
		case <-e.credit:
			e.send(wire.Tunnel{Data: slices.Clone(buffer[:n])})
		case <-e.life.Done():
			return
		}
	}
}

// write goes on after an error, since what the connection's peer said before it closed has yet to be read.
func (e *End) write() {
	defer e.end()
	for {
		select {
		case data, open := <-e.incoming:
			if !open {
				return
			}
			_, _ = e.conn.Write(data)
			e.send(wire.Tunnel{Credit: true})
		case <-e.life.Done():
			return
		}
	}
}

// Receive takes a message from the other end, and never blocks. One that exceeds its credit ends the tunnel.
func (e *End) Receive(m *wire.Tunnel) {
	switch {
	case e.finished:
	case m.Close:
		e.finished = true
		close(e.incoming)
	case m.Credit && len(e.credit) < window:
		e.credit <- struct{}{}
	case !m.Credit && len(e.incoming) < window:
		e.incoming <- m.Data
	default:
		e.Cut()
	}
}

// Cut ends the tunnel, and drops what it holds.
func (e *End) Cut() { e.end() }
