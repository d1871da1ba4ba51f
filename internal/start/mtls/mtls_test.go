package mtls

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
)

func TestAddressesThatEveryNodeHasComeLast(t *testing.T) {
	own := []hostaddr.Address{
		{Interface: "eth0", Prefix: netip.MustParsePrefix("192.0.2.1/24")},
		{Interface: "docker0", Prefix: netip.MustParsePrefix("198.51.100.1/24")},
	}
	listed := []string{"docker0=198.51.100.1:9", "ib0=203.0.113.2:9", "eth0=192.0.2.2:9", "lo=127.0.0.1:9"}
	for want, got := range map[string][]netip.AddrPort{
		"[192.0.2.2:9 203.0.113.2:9 198.51.100.1:9]": OrderAddresses(listed, own, false),
		"[127.0.0.1:9]": OrderAddresses(listed, own, true),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestOnlyTheParentIsAdmitted(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	address, secret := []netip.AddrPort{netip.MustParseAddrPort(tcp.Addr().String())}, NewSecret()
	heard := make(chan string)
	go func() {
		conn, err := (&Listener{sockets: []*net.TCPListener{tcp}}).Accept(context.Background(), secret, "n1")
		if err != nil {
			heard <- err.Error()
			return
		}
		text, _ := io.ReadAll(conn)
		heard <- string(text)
	}()
	for range maxStrangers + 10 {
		idle, err := net.Dial("tcp", tcp.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer idle.Close()
	}
	_, err = DialAny(t.Context(), NewSecret(), "n1", address)
	if err == nil {
		t.Error("a parent accepted an agent with another secret")
	}
	_, err = DialAny(t.Context(), secret, "n2", address)
	if err == nil {
		t.Error("a parent reached the wrong node")
	}
	// This one does not check the agent, so it is the agent that must refuse.
	trusting, _ := NewSecret().config("n1")
	trusting.VerifyConnection = nil
	intruder, err := dialOne(t.Context(), trusting, address[0])
	if err == nil {
		_, _ = io.WriteString(intruder, "intruder")
		_, _ = io.ReadAll(intruder)
	}
	parent, err := DialAny(t.Context(), secret, "n1", address)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(parent, "parent")
	_ = parent.(*secured).CloseWrite()
	if got := <-heard; got != "parent" {
		t.Errorf("the agent heard %q", got)
	}
}

func TestTheWantedInterfaceIsNotCutFromALongList(t *testing.T) {
	// This machine is sure to have only loopback, so the others are never listened on.
	var own []hostaddr.Address
	for i := range 2 * maxAddresses {
		address := netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})
		own = append(own, hostaddr.Address{Interface: fmt.Sprint("veth", i), Prefix: netip.PrefixFrom(address, 32)})
	}
	for only, want := range map[string]int{"": maxAddresses + 1, "ib0": 1} {
		listener, err := Listen(own, only, job.Ports{})
		if err != nil || len(listener.Addresses()) != want {
			t.Fatalf("with %q: got %+v, %v", only, listener, err)
		}
		listener.Close()
	}
	for _, only := range []string{"veth20", "ib0,192.0.2.21/32"} {
		_, err := Listen(own, only, job.Ports{})
		if err == nil || !strings.Contains(err.Error(), "192.0.2.21:0") {
			t.Errorf("with %q it did not try that address: %v", only, err)
		}
	}
}
