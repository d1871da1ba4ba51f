package mtls

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// ErrOtherSecret means that a port was reached, and that whatever listens there does not know the secret.
var ErrOtherSecret = errors.New("the other end has another secret")

// Shared makes connections between processes that were all given one passphrase, and that know only one's address.
type Shared struct {
	config *tls.Config
	// silence is how long the other machine may be out of reach. A stopped process is not: its kernel answers.
	silence time.Duration
}

// NewShared stretches the passphrase, since a person may have chosen it.
func NewShared(passphrase string, silence time.Duration) (*Shared, error) {
	const rounds = 1 << 14
	key, err := pbkdf2.Key(sha256.New, passphrase, []byte("tutti rendezvous"), rounds, 2*seedSize)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}

	// A caller must ask for a name that follows from the passphrase, so a stranger is not even shown the public key.
	config, err := secretOf([seedSize]byte(key), nil).config(string(key[seedSize:]))
	return &Shared{config: config, silence: silence}, err
}

// Admitting returns a copy whose Serve also admits those who know another's passphrase.
func (s *Shared) Admitting(other *Shared) *Shared {
	both := s.config.Clone()
	both.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == other.config.ServerName {
			return other.config, nil
		}
		return s.config.GetConfigForClient(hello)
	}
	return &Shared{config: both, silence: s.silence}
}

// Dial connects to an address, whose host may be a name. Its context does not bound the connection's life.
func (s *Shared) Dial(ctx context.Context, address string) (io.ReadWriteCloser, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}

	conn, err := s.secure(ctx, raw.(*net.TCPConn), tls.Client)
	if err != nil && ctx.Err() == nil && !isBrokenConnection(err) {
		return nil, ErrOtherSecret
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// isBrokenConnection tells a handshake that was cut short from one that was refused.
func isBrokenConnection(err error) bool {
	_, isSystems := errors.AsType[unix.Errno](err)
	return isSystems || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// secure closes the connection if it fails.
func (s *Shared) secure(
	ctx context.Context, raw *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn,
) (*secured, error) {
	conn := wrap(raw, side, s.config)
	err := errors.Join(s.watch(raw), conn.HandshakeContext(ctx))
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

// watch has the kernel end a connection whose other machine has gone, whether or not data is on its way.
func (s *Shared) watch(raw *net.TCPConn) error {
	const probes = 4
	pause := min(max(s.silence/probes, time.Second), time.Minute)
	err := raw.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: pause, Interval: pause, Count: probes})
	if err != nil {
		return err
	}
	socket, err := raw.SyscallConn()
	if err != nil {
		return err
	}

	milliseconds := int(min(max(s.silence, 2*pause), 24*time.Hour).Milliseconds())
	return socket.Control(func(fd uintptr) {
		// A sandbox that lacks the option still has the probes.
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, milliseconds)
	})
}

// Serve calls admit, on a goroutine of its own, with each connection that knows the passphrase. When ctx ends, it
// closes the ports, drops all others and returns. It does not wait for the calls of admit.
func (s *Shared) Serve(ctx context.Context, l *Listener, admit func(io.ReadWriteCloser)) {
	defer context.AfterFunc(ctx, l.Close)()
	greet := func(raw *net.TCPConn) (*secured, error) { return s.secure(ctx, raw, tls.Server) }
	l.serve(greet, func(conn *secured) { go admit(conn) })
}
