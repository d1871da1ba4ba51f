package secure

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"

	"tutti/internal/machine"
)

const (
	// maxStrangers bounds the connections that have not yet proved themselves. The oldest makes way.
	maxStrangers = 128
	// maxAddresses keeps the report within one line of srun's output.
	maxAddresses = 12
)

// Listener is the port at which an agent waits for its parent.
type Listener struct{ tcp *net.TCPListener }

// Listen opens a port of the kernel's choosing.
func Listen() (*Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // no parent asks for it
	listener, err := config.Listen(context.Background(), "tcp", ":0")
	if err != nil {
		return nil, fmt.Errorf("open a port for the parent: %w", err)
	}
	return &Listener{listener.(*net.TCPListener)}, nil
}

// Close gives the port up.
func (l *Listener) Close() { _ = l.tcp.Close() }

func (l *Listener) port() uint16 { return uint16(l.tcp.Addr().(*net.TCPAddr).Port) }

// Addresses lists where the port can be reached, each as INTERFACE=ADDRESS:PORT. Loopback comes last.
func (l *Listener) Addresses() []string {
	port := l.port()
	var addresses []string
	for _, own := range machine.OwnAddresses() {
		if len(addresses) < maxAddresses && own.Prefix.Addr().IsGlobalUnicast() {
			addresses = append(addresses, own.Interface+"="+netip.AddrPortFrom(own.Prefix.Addr(), port).String())
		}
	}
	return append(addresses, fmt.Sprintf("lo=127.0.0.1:%d", port))
}

// Accept returns the first connection that knows the secret and sends something, and closes the port.
// Any other is dropped. A parent that tries several addresses at once speaks on only one.
func (l *Listener) Accept(ctx context.Context, secret *Secret, host string) (io.ReadWriteCloser, error) {
	config, err := secret.config(host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, l.Close)()
	var strangers []net.Conn
	var handshakes sync.WaitGroup
	winners := make(chan *secured, 1)
	for err == nil {
		var raw *net.TCPConn
		if raw, err = l.tcp.AcceptTCP(); err != nil {
			break
		}
		if strangers = append(strangers, raw); len(strangers) > maxStrangers {
			_ = strangers[0].Close()
			strangers = strangers[1:]
		}
		handshakes.Go(func() {
			conn := wrap(raw, tls.Server, config)
			conn.first = make([]byte, 1)
			if _, err := io.ReadFull(conn.Conn, conn.first); err == nil {
				select {
				case winners <- conn:
					l.Close()
					return
				default:
				}
			}
			_ = raw.Close()
		})
	}
	var winner *secured
	if len(winners) > 0 {
		winner = <-winners
	}
	for _, raw := range strangers {
		if winner == nil || raw != winner.raw {
			_ = raw.Close()
		}
	}
	if handshakes.Wait(); winner == nil {
		return nil, fmt.Errorf("wait for the parent: %w", err)
	}
	return winner, nil
}
