package nodestate

import (
	"net/netip"
	"strings"
	"testing"

	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/hostaddr"
)

// interfacesOf reads words such as eth0=10.0.0.1/24+10.0.0.9/24, with a mark for a local bridge (*) or no carrier (!).
func interfacesOf(text string) (interfaces []hostaddr.Interface) {
	for word := range strings.FieldsSeq(text) {
		name, addresses, _ := strings.Cut(word, "=")
		i := hostaddr.Interface{
			Name:        strings.Trim(name, "*!"),
			LocalBridge: strings.Contains(name, "*"),
			NoCarrier:   strings.Contains(name, "!"),
		}
		for address := range strings.SplitSeq(addresses, "+") {
			i.Prefixes = append(i.Prefixes, netip.MustParsePrefix(address))
		}
		interfaces = append(interfaces, i)
	}
	return interfaces
}

func TestWhichInterfacesLeadToOtherNodes(t *testing.T) {
	const one, two, docker = "eth0=10.0.0.1/24 ", "eth0=10.0.0.2/24 ", "docker0*=172.17.0.1/16 "
	for name, c := range map[string]struct{ first, second, want string }{
		"nothing misleads":         {one + "ib0=10.1.0.1/24", two + "ib0=10.1.0.2/24", ""},
		"a bridge on one node":     {one + docker + "ib0=10.1.0.1/24", two, "eth0,ib0"},
		"bridges in one network":   {one + docker, two + "docker0*=172.17.0.2/16", "eth0"},
		"no cable":                 {one + "eth1!=10.1.0.1/24", two, "eth0"},
		"a shared address":         {"nat=10.2.2.15/24 " + one, "nat=10.2.2.15/24 " + two, "eth0"},
		"a second, shared address": {"eth0=10.0.0.1/24+10.9.9.9/32", "eth0=10.0.0.2/24+10.9.9.9/32", ""},
		"twice on one node":        {one + "eth1=10.0.0.1/24 ib0=10.1.0.1/24", two, ""},
		"a guest is a node":        {one + docker + "virbr0*=10.8.0.1/24", "eth0=10.8.0.7/24", "eth0,virbr0"},
		"two names of one machine": {one + docker, one + docker, "eth0"},
		"nothing else":             {docker, two, ""},
		"a name like a network":    {"10g=10.0.0.1/24 " + docker, two, "10.0.0.0/24"},
	} {
		r := allStarting(threeNodes())
		for node, text := range []string{c.first, c.second} {
			ready := readyOf(node, 0)
			ready.Interfaces = interfacesOf(text)
			hear(t, r, began, ready)
		}
		equal(t, name, mpilib.UsefulInterfaces(interfacesOf(c.first), r.Networks()), c.want)
	}
}
