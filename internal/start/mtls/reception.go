package mtls

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
)

// MaxCallers bounds those who wait with one card. The oldest makes way.
const MaxCallers = 50

// Reception takes the calls of all a parent's children on one port, which is open only while a call is expected.
// Callers have keys of their own, of which it knows nothing.
type Reception struct {
	// Interfaces and Ports are those of Listen.
	Interfaces string
	Ports      job.Ports

	mu       sync.Mutex
	key      *Key
	listener *Listener
	// expected has each Appointment by its ticket.
	expected map[string]*Appointment
}

// Caller has proved that it has some key, and is not yet trusted.
type Caller struct {
	io.ReadWriteCloser
	Key Fingerprint
}

// Appointment is the wait for the callers that have one card.
type Appointment struct {
	Card Card
	// Addresses are in the form of Listener.Addresses.
	Addresses []string

	reception *Reception
	callers   chan Caller
}

// Expect makes an appointment. Its End must follow.
func (r *Reception) Expect() (*Appointment, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.expected) == 0 {
		err := r.open()
		if err != nil {
			return nil, err
		}
	}

	a := &Appointment{
		Card:      Card{Owner: r.key.Fingerprint, Ticket: strings.ToLower(rand.Text())},
		Addresses: r.listener.Addresses(),
		reception: r,
		callers:   make(chan Caller, MaxCallers),
	}
	r.expected[a.Card.Ticket] = a
	return a, nil
}

func (r *Reception) open() (err error) {
	r.key, err = NewKey()
	if err != nil {
		return err
	}
	r.listener, err = Listen(hostaddr.OwnAddresses(), r.Interfaces, r.Ports)
	if err != nil {
		return err
	}
	r.expected = map[string]*Appointment{}

	config := baseConfig(r.key.certificate)
	config.GetConfigForClient = r.checkTicket
	greet := func(raw *net.TCPConn) (*secured, error) {
		conn := wrap(raw, tls.Server, config)
		_, err := io.ReadFull(conn, make([]byte, 1))
		return conn, err
	}
	go r.listener.serve(greet, r.seat) // It ends with the last appointment.
	return nil
}

func (r *Reception) checkTicket(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.expected[hello.ServerName] == nil {
		return nil, errors.New("no such call is expected")
	}
	return nil, nil
}

// seat never blocks, since only it adds to a queue, and only under the lock.
func (r *Reception) seat(conn *secured) {
	state := conn.ConnectionState()
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.expected[state.ServerName]
	if a == nil {
		_ = conn.Close()
		return
	}

	for _, oldest := range a.take(len(a.callers) + 1 - MaxCallers) {
		_ = oldest.Close()
	}
	a.callers <- Caller{conn, fingerprintOf(state.PeerCertificates[0])}
}

// take returns at most some of those who wait, and does not block.
func (a *Appointment) take(most int) (callers []Caller) {
	for len(callers) < most {
		select {
		case caller := <-a.callers:
			callers = append(callers, caller)
		default:
			return callers
		}
	}
	return callers
}

// Next waits for a caller, and hands over all who wait by then. It gives none once ctx has ended.
func (a *Appointment) Next(ctx context.Context) []Caller {
	select {
	case first := <-a.callers:
		return append([]Caller{first}, a.take(MaxCallers-1)...)
	case <-ctx.Done():
		return nil
	}
}

// End drops the callers that were not handed over, and all later ones.
func (a *Appointment) End() {
	r := a.reception
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.expected, a.Card.Ticket)
	if len(r.expected) == 0 {
		r.listener.Close()
	}

	for _, caller := range a.take(MaxCallers) {
		_ = caller.Close()
	}
}
