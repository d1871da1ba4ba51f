package mtls

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
	"tutti/test/testenv"
)

// crowd returns more addresses than a list may hold. No machine has them, so listening on one would fail.
func crowd() (own []hostaddr.Address) {
	for i := range 2 * maxAddresses {
		address := netip.AddrFrom4([4]byte{198, 51, 100, byte(i + 1)})
		own = append(own, hostaddr.Address{Interface: fmt.Sprint("veth", i), Prefix: netip.PrefixFrom(address, 32)})
	}
	return own
}

// expectOnly fails unless exactly the wanted addresses, and then loopback, are both listened on and offered.
func expectOnly(t *testing.T, own []hostaddr.Address, only string, wanted ...hostaddr.Address) {
	t.Helper()
	listener, err := Listen(own, only, job.Ports{})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()

	wanted = append(wanted, hostaddr.Address{Interface: "lo", Prefix: netip.MustParsePrefix("127.0.0.1/8")})
	if len(listener.sockets) != len(wanted) || len(listener.Addresses()) != len(wanted) {
		t.Fatalf("with %q, %d sockets are offered as %q", only, len(listener.sockets), listener.Addresses())
	}
	for i, want := range wanted {
		bound, offered := listener.sockets[i].Addr().(*net.TCPAddr).AddrPort(), listener.Addresses()[i]
		if bound.Addr() != want.Prefix.Addr() || offered != want.Interface+"="+bound.String() {
			t.Errorf("with %q, %v is offered as %s, want %v", only, bound, offered, want)
		}
	}
}

func TestWithoutTheNamedInterfaceOnlyLoopbackListens(t *testing.T) {
	expectOnly(t, crowd(), "ib0")
}

func TestOnlyTheNamedInterfaceListensAndIsOffered(t *testing.T) {
	i := slices.IndexFunc(hostaddr.OwnAddresses(), func(own hostaddr.Address) bool {
		return own.Prefix.Addr().Is4() && own.Prefix.Addr().IsGlobalUnicast()
	})
	testenv.Need(t, i >= 0, "an IPv4 address besides loopback")

	// The same address under another name could be listened on as well, and must not be.
	named := hostaddr.Address{Interface: "ib0", Prefix: hostaddr.OwnAddresses()[i].Prefix}
	other := hostaddr.Address{Interface: "ib01", Prefix: named.Prefix}
	expectOnly(t, []hostaddr.Address{other, named}, "ib0", named)
	expectOnly(t, append(crowd(), other, named), "ib0", named)
	expectOnly(t, append(crowd(), named), "eth9,"+named.Prefix.Addr().String()+"/32", named)
}
