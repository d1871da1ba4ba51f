package checks

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/tree/wire"
)

// greeter answers on 127.0.0.1 alone, so that the other loopback addresses stand for dead interfaces.
func greeter(t *testing.T, token string) uint16 {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}

	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, token)
			_ = conn.Close()
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

func TestReachSortsTheNextNodesInterfaces(t *testing.T) {
	bridge := wire.Interface{Name: "docker0", Address: "127.0.0.3"}
	next := wire.Beacon{Host: "a", Token: "hello", Port: greeter(t, "hello"), Interfaces: []wire.Interface{
		bridge,
		{Name: "eth0", Address: "127.0.0.1"},
		{Name: "ib0", Address: "127.0.0.2"},
	}}
	ring := []wire.Beacon{next, {Host: "b", Interfaces: []wire.Interface{bridge}}}

	found := Reach(t.Context(), ring, "b")
	if len(found) != 3 {
		t.Fatalf("got %+v", found)
	}
	expect(t, found[0], diagnosis.OK, "over eth0")
	expect(t, found[1], diagnosis.Warning, "docker0 (127.0.0.3) has the same address")
	expect(t, found[2], diagnosis.Warning, "does not answer on ib0")
	if !strings.Contains(found[2].Fix, "OMPI_MCA_btl_tcp_if_include=eth0,") {
		t.Errorf("the fix is: %s", found[2].Fix)
	}
}

func TestAnotherServiceOnThePortIsNotTheNode(t *testing.T) {
	cards := []wire.Interface{{Name: "eth0", Address: "127.0.0.1"}}
	ring := []wire.Beacon{{Host: "a"}, {Host: "b", Token: "hello", Port: greeter(t, "other"), Interfaces: cards}}

	found := Reach(t.Context(), ring, "a")
	if len(found) != 1 {
		t.Fatalf("got %+v", found)
	}
	expect(t, found[0], diagnosis.Faulty, "cannot reach b")
}

func TestABeaconGreetsWithItsToken(t *testing.T) {
	beacon := Light("a")
	address := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), beacon.Port)
	if beacon.Host != "a" || beacon.Token == "" || !greets(t.Context(), address, beacon.Token) {
		t.Errorf("%+v does not answer", beacon)
	}
	if slices.ContainsFunc(beacon.Interfaces, func(card wire.Interface) bool { return card.Name == "lo" }) {
		t.Errorf("peers are offered the loopback interface: %v", beacon.Interfaces)
	}
}
