package framework

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// The variables that choose a library's network interface.
const (
	glooInterface = "GLOO_SOCKET_IFNAME"
	ncclInterface = "NCCL_SOCKET_IFNAME"
)

// Site is what a node offers to the ranks that meet there.
type Site struct {
	// Port is kept free for the meeting.
	Port uint16
	// Addresses are those that the user allows.
	Addresses []Address
	// NCCLIsSet means that a file of NCCL's chooses its interface there. A variable would override that.
	NCCLIsSet bool
}

// Address is one of a node's, with its network.
type Address struct {
	Prefix netip.Prefix
	// Interface is "" unless this is the first address of its interface, which is the one that Gloo and NCCL take.
	Interface string
}

// Network chooses how the nodes of a job reach each other.
type Network struct {
	// sites has rank 0's first.
	sites []Site
	// stated means that the user has chosen the sites' addresses.
	stated bool
	// holders counts the machines that have each address. One that several have, as with docker0, is no use.
	holders map[netip.Addr]int
	// isOneMachine is true too of several names for one machine.
	isOneMachine bool
	// common is an address of rank 0's node in a network that all nodes are in, if there is one.
	common netip.Prefix
}

// NewNetwork takes the sites of a job, with rank 0's first. It prefers the network of the user's MASTER_ADDR.
func NewNetwork(sites []Site, stated bool, user job.Env) Network {
	n := Network{sites: sites, stated: stated, holders: map[netip.Addr]int{}}
	machines := map[string]Site{}
	for _, site := range sites {
		machines[fmt.Sprint(site.Addresses)] = site
	}
	n.isOneMachine = len(machines) == 1

	// With only one machine, nothing shows which of its addresses are like docker0's, so several nodes trust none.
	counted := sites
	if !n.isOneMachine {
		counted = slices.Collect(maps.Values(machines))
	}
	for _, site := range counted {
		for _, address := range site.Addresses {
			n.holders[address.Prefix.Addr()]++
		}
	}

	for _, own := range n.usable(sites[0]) {
		isOutside := func(site Site) bool { return !site.within(own.Prefix).Prefix.IsValid() }
		isWanted := !n.common.IsValid() || own.Prefix.Addr().String() == user.Get("MASTER_ADDR")
		if isWanted && !slices.ContainsFunc(sites, isOutside) {
			n.common = own.Prefix
		}
	}
	return n
}

// within gives the site's first address in a network, or zero.
func (s Site) within(network netip.Prefix) Address {
	for _, address := range s.Addresses {
		if network.Contains(address.Prefix.Addr()) {
			return address
		}
	}
	return Address{}
}

func (n Network) usable(site Site) []Address {
	return slices.DeleteFunc(slices.Clone(site.Addresses), func(a Address) bool {
		return !a.Prefix.Addr().IsGlobalUnicast() || n.holders[a.Prefix.Addr()] > 1
	})
}

// addressOf gives the one by which a node is reached, or zero if that cannot be told. Where routers lie between the
// nodes, that is its only one, or the first that the user has chosen.
func (n Network) addressOf(site Site) Address {
	if n.common.IsValid() {
		return site.within(n.common)
	}

	firsts := slices.DeleteFunc(n.usable(site), func(a Address) bool { return a.Interface == "" })
	if len(firsts) == 1 || len(firsts) > 1 && n.stated {
		return firsts[0]
	}
	return Address{}
}

// Address gives that of rank 0's node, or failing that its name.
func (n Network) Address(name string) string {
	own := n.addressOf(n.sites[0]).Prefix
	switch {
	case len(n.sites) == 1:
		return "127.0.0.1"
	case n.common.IsValid():
		return n.common.Addr().String()
	case own.IsValid():
		return own.Addr().String()
	}
	return name
}

// Interfaces gives the variables that point a node's Gloo and NCCL at the network. Gloo would go by what the node's
// name resolves to there, which on Debian is 127.0.1.1. A job of one node is left alone, since it may go on to make
// groups with processes of other jobs.
func (n Network) Interfaces(kind job.Framework, site Site) job.Env {
	name := n.addressOf(site).Interface
	if kind != job.Torch || name == "" || len(n.sites) == 1 && !n.stated {
		return nil
	}

	env := job.Env{glooInterface + "=" + name}
	if !site.NCCLIsSet {
		env = append(env, ncclInterface+"=="+name) // Without the second sign, eth1 would match eth10 too.
	}
	return env
}

// SetsNCCLInterface reads the text of an nccl.conf.
func SetsNCCLInterface(text string) bool {
	return job.Env(strings.Split(text, "\n")).Has(ncclInterface)
}

// Check refuses an address of the user's at which each node would look for rank 0 on itself.
func (n Network) Check(kind job.Framework, user job.Env) error {
	variable := "MASTER_ADDR"
	host := user.Get(variable)
	if kind == job.JAX {
		variable = "JAX_COORDINATOR_ADDRESS"
		endpoint := user.Get(variable)
		host = endpoint[:max(strings.LastIndex(endpoint, ":"), 0)]
	}
	if !IsLoopback(host) || n.isOneMachine {
		return nil
	}

	const form = "%s is %s, where the ranks of other nodes cannot reach rank 0"
	return job.Errorf(form, variable, wording.Show(user.Get(variable))).
		Advise("unset %s, and tutti chooses an address", variable)
}

// IsLoopback tells the names and addresses that lead each machine to itself.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err == nil {
		return address.Unmap().IsLoopback() || address.IsUnspecified()
	}

	label, _, _ := strings.Cut(strings.ToLower(host), ".")
	return slices.Contains([]string{"localhost", "localhost4", "localhost6", "ip6-localhost", "ip6-loopback"}, label)
}
