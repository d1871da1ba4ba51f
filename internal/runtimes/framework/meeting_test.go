package framework

import (
	"net/netip"
	"testing"
)

func at(addresses ...string) (s Site) {
	for _, address := range addresses {
		s.Addresses = append(s.Addresses, netip.MustParsePrefix(address))
	}
	return s
}

func TestTheAddressIsOneThatAllNodesReach(t *testing.T) {
	first := at("127.0.0.1/8", "172.17.0.1/16", "192.168.0.1/24", "10.0.0.1/16")
	near := at("127.0.0.1/8", "172.17.0.1/16", "192.168.0.2/24", "10.0.0.2/16")
	for want, others := range map[string][]Site{
		"127.0.0.1": nil, "192.168.0.1": {near}, "10.0.0.1": {near, at("10.0.9.9/16")}, "n1": {near, at("10.1.0.2/16")},
	} {
		if got := Address("n1", first, others); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
