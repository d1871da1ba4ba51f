package mtls

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
)

const (
	// maxStrangers bounds the connections that have not yet proved themselves. The oldest makes way.
	maxStrangers = 128
	// maxAddresses keeps the report within one line of srun's output.
	maxAddresses = 12
)

// Listener is the ports at which an agent waits for its parent.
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

	door := &door{config: config, admitted: l.Close}
	errs := make([]error, len(l.sockets))
	var accepting sync.WaitGroup
	for i, socket := range l.sockets {
		accepting.Go(func() { errs[i] = door.serve(socket) })
	}
	accepting.Wait()

	parent := door.shut()
	if parent == nil {
		return nil, fmt.Errorf("wait for the parent: %w", errs[0])
	}
	return parent, nil
}

// door holds the connections that have yet to prove themselves.
type door struct {
	config     *tls.Config
	admitted   func()
	handshakes sync.WaitGroup

	mu        sync.Mutex
	strangers []*net.TCPConn
	parent    *secured
}

func (d *door) serve(socket *net.TCPListener) error {
	for {
		raw, err := socket.AcceptTCP()
		if err != nil {
			return err
		}

		d.mu.Lock()
		d.strangers = append(d.strangers, raw)
		if len(d.strangers) > maxStrangers {
			_ = d.strangers[0].Close()
			d.strangers = d.strangers[1:]
		}
		d.mu.Unlock()
		d.handshakes.Go(func() { d.examine(raw) })
	}
}

func (d *door) examine(raw *net.TCPConn) {
	conn := wrap(raw, tls.Server, d.config)
	conn.first = make([]byte, 1)
	_, err := io.ReadFull(conn.Conn, conn.first)

	d.mu.Lock()
	defer d.mu.Unlock()
	place := slices.Index(d.strangers, raw)
	if err != nil || d.parent != nil || place < 0 {
		_ = raw.Close()
		return
	}
	d.parent = conn
	d.strangers = slices.Delete(d.strangers, place, place+1)
	d.admitted()
}

// shut drops all strangers, and returns the parent or nil.
func (d *door) shut() *secured {
	d.mu.Lock()
	for _, raw := range d.strangers {
		_ = raw.Close()
	}
	d.strangers = nil
	d.mu.Unlock()

	d.handshakes.Wait()
	return d.parent
}
