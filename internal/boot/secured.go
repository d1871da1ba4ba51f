package boot

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"

	"tutti/internal/rawio"
)

// secured is a TLS connection between a parent and its agent.
type secured struct {
	*tls.Conn
	raw *batched
	// first is the byte that showed this connection to be the one that the parent chose.
	first []byte
}

// secure wraps a connection with tls.Client or tls.Server.
func secure(raw *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *secured {
	under := &batched{Conn: raw, stream: rawio.New(raw)}
	return &secured{Conn: side(under, config), raw: under}
}

// Close ends the connection at once. TLS would first try to say goodbye, to a peer that may be dead.
func (c *secured) Close() error { return c.raw.Close() }

func (c *secured) Read(p []byte) (int, error) {
	if n := copy(p, c.first); n > 0 {
		c.first = c.first[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}

// Write must not be called from two goroutines at once, nor before the handshake has ended.
func (c *secured) Write(p []byte) (n int, err error) {
	const maxBatch = 256 << 10
	for part := range slices.Chunk(p, maxBatch) {
		c.raw.hold()
		_, err = c.Conn.Write(part)
		if err = errors.Join(err, c.raw.flush()); err != nil {
			break
		}
		n += len(part)
	}
	return n, err
}

// batched lies under TLS, which would otherwise make a system call for each record of 16 KiB.
type batched struct {
	net.Conn
	stream *rawio.Stream
	// ahead is made once the connection has brought as much as it holds. Most never do.
	ahead   *bufio.Reader
	brought int

	mu      sync.Mutex
	holding bool
	held    []byte
}

func (b *batched) Read(p []byte) (int, error) {
	const readAhead = 128 << 10
	if b.ahead != nil {
		return b.ahead.Read(p)
	}
	n, err := b.stream.Read(p)
	if b.brought += n; b.brought > readAhead {
		b.ahead = bufio.NewReaderSize(b.stream, readAhead)
	}
	return n, err
}

func (b *batched) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.holding {
		return b.stream.Write(p)
	}
	b.held = append(b.held, p...)
	return len(p), nil
}

func (b *batched) hold() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holding = true
}

func (b *batched) flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := b.stream.Write(b.held)
	b.holding, b.held = false, b.held[:0]
	return err
}
