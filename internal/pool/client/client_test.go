package client

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/start"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

func listen(t *testing.T, name string) net.Listener {
	listener, err := net.Listen("unix", name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// playedPool is a pool that the test plays.
type playedPool struct {
	*wire.Link
	heard  chan *wire.Pool
	agents net.Listener
}

func (p playedPool) tell(m wire.Pool) { p.Send(&wire.Message{Pool: &m}) }

// grant answers the next request for a lease.
func (p playedPool) grant(lease int) {
	for m := range p.heard {
		if m.Extend != nil {
			m.Extend, m.Granted = nil, &wire.Granted{Lease: leasing.Lease{ID: lease}}
			p.tell(*m)
			return
		}
	}
}

// connect returns both ends' view of a new connection to an agent.
func (p playedPool) connect(t *testing.T, c *Client, node int) (start.Conn, wire.Attach) {
	conn, err := Method{Client: c}.Connect(t.Context(), start.Route{Node: node})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })

	var attach wire.Attach
	accepted, _ := p.agents.Accept()
	_ = binary.Read(accepted, binary.LittleEndian, &attach)
	return conn, attach
}

// welcomed returns a client in a pool's queue.
func welcomed(t *testing.T) (*Client, playedPool) {
	address := "@test-" + rand.Text()
	clients, links, heard := listen(t, address), make(chan *wire.Link, 1), make(chan *wire.Pool, 16)
	go func() {
		conn, _ := clients.Accept()
		l := wire.New(conn, link.Options{Window: 1})
		l.Start(wire.Handler{Message: func(m *wire.Message) { heard <- m.Pool }, Closed: func(error) {}})
		<-heard
		l.Send(&wire.Message{Pool: &wire.Pool{Welcome: &wire.Welcome{Client: 7}}})
		links <- l
	}()

	c, err := Submit(t.Context(), address, wire.Submission{}, wire.Guest{KeepDaemons: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Leave)
	return c, playedPool{<-links, heard, listen(t, address+wire.AgentsSuffix)}
}

// untilHung only tells a hang from a slow machine.
func untilHung(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestEveryWaitForAPoolEnds(t *testing.T) {
	_, err := Submit(t.Context(), "@absent-"+rand.Text(), wire.Submission{}, wire.Guest{})
	if err == nil || !strings.Contains(err.Error(), "TUTTI_POOL names no pool") {
		t.Errorf("got %v", err)
	}

	c, pool := welcomed(t)
	ended, end := context.WithCancel(t.Context())
	end()
	_, err = c.Await(ended)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}

	pool.tell(wire.Pool{Refusal: job.Errorf("no room")})
	pool.Flush()
	pool.Close()
	for _, want := range []string{"no room", "the pool has ended"} {
		_, err = c.Await(t.Context())
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if (Method{Client: c}).Suspended(t.Context()) {
		t.Error("got a suspension from a pool that has gone, want none")
	}
}

func TestAnAgentsEndIsNotTakenForThatOfTheNextOnItsNode(t *testing.T) {
	c, pool := welcomed(t)
	abandoned, first := pool.connect(t, c, 3)
	if first.Client != 7 || first.Node != 3 || !first.KeepDaemons {
		t.Errorf("got %+v, want client 7 on node 3, which keeps its daemons", first)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	abandoned.End(ended)

	conn, second := pool.connect(t, c, 3)
	pool.tell(wire.Pool{Ticket: first.Ticket, Fate: &wire.Fate{Node: 3, Text: "it came late"}})
	pool.tell(wire.Pool{Ticket: second.Ticket, Fate: &wire.Fate{Node: 3, Text: "it was killed"}})
	if fate := conn.End(untilHung(t)); fate != "it was killed" {
		t.Errorf("got %q, want the fate of the second agent", fate)
	}
}

func TestWhatAnAttemptLeftUnreadHoldsUpNoReplyAndReachesNoLaterAttempt(t *testing.T) {
	c, pool := welcomed(t)
	for range 1000 {
		pool.tell(wire.Pool{Forget: wire.FirstGuest})
	}
	Method{Client: c}.Close(t.Context(), start.Aftermath{})

	go pool.grant(5)
	lease, err := c.extend(untilHung(t), wire.Extension{})
	unread := len(Names{c}.Deliveries())
	if err != nil || lease.ID != 5 || unread > 0 {
		t.Errorf("got lease %d, %v and %d old messages, want lease 5 alone", lease.ID, err, unread)
	}
}

func TestALeaseThatComesLateIsGivenBack(t *testing.T) {
	c, pool := welcomed(t)
	ended, end := context.WithCancel(t.Context())
	end()
	_, _ = c.extend(ended, wire.Extension{})
	pool.grant(5)

	select {
	case m := <-pool.heard:
		if m.Release != 5 {
			t.Fatalf("got %+v, want the release of lease 5", m)
		}
	case <-untilHung(t).Done():
		t.Error("got nothing, want the release of lease 5")
	}

	go pool.grant(6)
	lease, err := c.extend(untilHung(t), wire.Extension{})
	if err != nil || lease.ID != 6 {
		t.Errorf("got lease %d and %v, want lease 6", lease.ID, err)
	}
}
