package nodestate

import (
	"net/netip"

	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/hostaddr"
)

// networks compares the nodes' interfaces as they are reported, at a constant cost for each address.
type networks struct {
	found mpilib.Networks
	// holders counts the nodes that have each address.
	holders map[netip.Addr]int
	members map[netip.Prefix]members
}

// members says which kinds of interface a network has.
type members struct{ bridge, other bool }

func newNetworks() networks {
	return networks{holders: map[netip.Addr]int{}, members: map[netip.Prefix]members{}}
}

// add takes the interfaces of one node.
func (n *networks) add(interfaces []hostaddr.Interface) {
	counted := map[netip.Addr]bool{}
	for _, i := range interfaces {
		for _, prefix := range i.Prefixes {
			if !counted[prefix.Addr()] {
				n.count(prefix.Addr())
			}
			counted[prefix.Addr()] = true
			n.join(prefix.Masked(), i)
		}
	}
}

func (n *networks) count(address netip.Addr) {
	n.holders[address]++
	if n.holders[address] == 2 {
		n.found.Shared = append(n.found.Shared, address)
	}
}

func (n *networks) join(network netip.Prefix, i hostaddr.Interface) {
	before := n.members[network]
	after := members{bridge: before.bridge || i.LocalBridge, other: before.other || !i.LocalBridge && !i.NoCarrier}
	n.members[network] = after
	if after != before && after.bridge && after.other {
		n.found.Bridged = append(n.found.Bridged, network)
	}
}

// Networks describes those of the nodes that have been ready. Its lists are not to be changed.
func (t *Table) Networks() mpilib.Networks { return t.networks.found }

// describeNetworks completes what a dry run shows of each node.
func (t *Table) describeNetworks() {
	for node, circumstances := range t.Circumstances {
		circumstances.Networks = t.Networks()
		t.Circumstances[node] = circumstances
	}
}
