package mtls

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
)

func expect(t *testing.T, r *Reception) (*Appointment, []netip.AddrPort) {
	t.Helper()
	a, err := r.Expect()
	if err != nil {
		t.Fatal(err)
	}
	return a, OrderAddresses(a.Addresses, nil, true)
}

func callAnew(t *testing.T, card Card, addresses []netip.AddrPort) (Fingerprint, Socket, error) {
	t.Helper()
	key, err := NewKey()
	if err != nil {
		t.Fatal(err)
	}
	conn, err := key.Call(t.Context(), card, addresses)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return key.Fingerprint, conn, err
}

func TestAppointmentsShareAPortThatClosesWithTheLast(t *testing.T) {
	reception := &Reception{Interfaces: "lo"}
	first, addresses := expect(t, reception)
	second, others := expect(t, reception)
	if !slices.Equal(addresses, others) {
		t.Fatalf("got %v and %v, want one port", addresses, others)
	}

	for _, a := range []*Appointment{second, first} {
		key, _, err := callAnew(t, a.Card, addresses)
		if err != nil {
			t.Fatal(err)
		}
		callers := a.Next(t.Context())
		if len(callers) != 1 || callers[0].Key != key {
			t.Errorf("got %v, want the key %s", callers, key)
		}
		a.End()
	}

	_, err := net.Dial("tcp", addresses[0].String())
	if err == nil {
		t.Error("the port is still open")
	}
}

func TestACallNeedsTheTicketAndTheOwnersKey(t *testing.T) {
	a, addresses := expect(t, &Reception{Interfaces: "lo"})
	defer a.End()

	for _, card := range []Card{{Owner: a.Card.Owner, Ticket: "other"}, {Owner: "other", Ticket: a.Card.Ticket}} {
		_, _, err := callAnew(t, card, addresses)
		if err == nil {
			t.Errorf("the card %+v was good for %+v", card, a.Card)
		}
	}
}

func TestOneCallerTooManyMakesWayForTheLatest(t *testing.T) {
	a, addresses := expect(t, &Reception{Interfaces: "lo"})
	defer a.End()

	dropped := make(chan error, MaxCallers+1)
	for range MaxCallers + 1 {
		_, conn, err := callAnew(t, a.Card, addresses)
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			_, err := conn.Read(make([]byte, 1))
			dropped <- err
		}()
	}

	err := <-dropped
	if waiting := len(a.Next(t.Context())); !errors.Is(err, io.EOF) || waiting < MaxCallers-1 || waiting > MaxCallers {
		t.Errorf("got %v and %d callers, want one dropped and the others kept", err, waiting)
	}
}
