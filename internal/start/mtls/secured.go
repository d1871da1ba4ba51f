package mtls

import (
	"crypto/tls"
	"net"
	"syscall"
)

// secured is a TLS connection between a parent and its agent.
type secured struct {
	*tls.Conn
	raw *net.TCPConn
	// first is the byte that showed this connection to be the one that the parent chose.
	first []byte
}

// wrap secures a connection with tls.Client or tls.Server.
func wrap(raw *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *secured {
	return &secured{Conn: side(raw, config), raw: raw}
}

// Close ends the connection at once. TLS would first try to say goodbye, to a peer that may be dead.
func (c *secured) Close() error { return c.raw.Close() }

// SyscallConn gives the socket below TLS.
func (c *secured) SyscallConn() (syscall.RawConn, error) { return c.raw.SyscallConn() }

func (c *secured) Read(p []byte) (int, error) {
	n := copy(p, c.first)
	if n > 0 {
		c.first = c.first[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}
