package mtls

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
)

const (
	// maxStrangers bounds the connections that have not yet proved themselves. The oldest makes way.
	maxStrangers = 128
	// maxAddresses keeps the report within one line of srun's output.
	maxAddresses = 12
)

// Listener is the ports at which a process waits for others.
type Listener struct {
	sockets   []*net.TCPListener
	addresses []string
}

// Listen opens ports within a range on this machine's own addresses. only, if set, is a list of interfaces
// and networks, and nothing listens elsewhere but on loopback.
func Listen(own []hostaddr.Address, only string, ports job.Ports) (*Listener, error) {
	wanted := slices.DeleteFunc(slices.Clone(own), func(a hostaddr.Address) bool {
		return !a.Prefix.Addr().IsGlobalUnicast() || only != "" && !a.IsAmong(only)
	})
	wanted = wanted[:min(len(wanted), maxAddresses)]
	loopback := netip.PrefixFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 8)
	wanted = append(wanted, hostaddr.Address{Interface: "lo", Prefix: loopback})

	l := &Listener{}
	var port uint16
	for _, address := range wanted {
		var err error
		switch {
		case only != "":
			port, err = l.open(address.Prefix.Addr().String(), ports)
		case port == 0:
			port, err = l.open("", ports)
		}
		if err == nil {
			reached := netip.AddrPortFrom(address.Prefix.Addr(), port)
			l.addresses = append(l.addresses, address.Interface+"="+reached.String())
		} else if !address.Prefix.Addr().IsLoopback() || len(l.sockets) == 0 { // loopback may be down
			l.Close()
			return nil, fmt.Errorf("open a port for the parent: %w", err)
		}
	}
	return l, nil
}

func (l *Listener) open(host string, ports job.Ports) (port uint16, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // no parent asks for it
	var socket net.Listener
	err = hostaddr.BindWithin(ports, func(port uint16) (err error) {
		socket, err = config.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
		return err
	})
	if err != nil {
		return 0, err
	}
	l.sockets = append(l.sockets, socket.(*net.TCPListener))
	return uint16(socket.Addr().(*net.TCPAddr).Port), nil
}

// Close gives the ports up.
func (l *Listener) Close() {
	for _, socket := range l.sockets {
		_ = socket.Close()
	}
}

// Addresses lists where it can be reached, each as INTERFACE=ADDRESS:PORT. Loopback comes last.
func (l *Listener) Addresses() []string { return l.addresses }

// Accept returns the first connection that knows the secret and sends something, and closes the ports.
// Any other is dropped. A parent that tries several addresses at once speaks on only one.
func (l *Listener) Accept(ctx context.Context, secret *Secret, host string) (io.ReadWriteCloser, error) {
	config, err := secret.config(host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, l.Close)()

	greet := func(raw *net.TCPConn) (*secured, error) {
		conn := wrap(raw, tls.Server, config)
		conn.first = make([]byte, 1)
		_, err := io.ReadFull(conn.Conn, conn.first)
		return conn, err
	}
	first := make(chan *secured, 1)
	l.serve(greet, func(conn *secured) {
		select {
		case first <- conn:
			l.Close()
		default:
			_ = conn.Close()
		}
	})

	if len(first) == 0 {
		return nil, fmt.Errorf("wait for the parent: %w", net.ErrClosed)
	}
	return <-first, nil
}

// serve has each connection greeted on a goroutine of its own, and passes those that succeed to admit, which must not
// block. Once the ports are closed, it drops all others and returns.
func (l *Listener) serve(greet func(*net.TCPConn) (*secured, error), admit func(*secured)) {
	var waiting strangers
	var accepting, greeting sync.WaitGroup
	examine := func(raw *net.TCPConn) {
		conn, err := greet(raw)
		stayed := waiting.remove(raw)
		if err != nil || !stayed {
			_ = raw.Close()
			return
		}
		admit(conn)
	}

	for _, socket := range l.sockets {
		accepting.Go(func() {
			for raw := next(socket); raw != nil; raw = next(socket) {
				waiting.add(raw)
				greeting.Go(func() { examine(raw) })
			}
		})
	}
	accepting.Wait()
	waiting.dropAll()
	greeting.Wait()
}

// next gives nil only once the socket is closed, since any other error is a shortage that may pass.
func next(socket *net.TCPListener) *net.TCPConn {
	const pause = 50 * time.Millisecond
	for {
		raw, err := socket.AcceptTCP()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return raw
		}
		time.Sleep(pause)
	}
}

// strangers are the connections that have yet to prove themselves.
type strangers struct {
	mu    sync.Mutex
	conns []*net.TCPConn
}

func (s *strangers) add(raw *net.TCPConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, raw)
	if len(s.conns) > maxStrangers {
		_ = s.conns[0].Close()
		s.conns = s.conns[1:]
	}
}

// remove reports whether the connection was still there, and so has not been closed.
func (s *strangers) remove(raw *net.TCPConn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	place := slices.Index(s.conns, raw)
	if place < 0 {
		return false
	}
	s.conns = slices.Delete(s.conns, place, place+1)
	return true
}

func (s *strangers) dropAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, raw := range s.conns {
		_ = raw.Close()
	}
	s.conns = nil
}
