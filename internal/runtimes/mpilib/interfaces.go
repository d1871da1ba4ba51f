package mpilib

import (
	"net/netip"
	"slices"
	"strings"

	"tutti/internal/sys/hostaddr"
)

// InterfacesVariable lists the interfaces over which Open MPI may use TCP.
const InterfacesVariable = "OMPI_MCA_btl_tcp_if_include"

// familyVariable names the version of IP that Open MPI must not use.
const familyVariable = "OMPI_MCA_btl_tcp_disable_family"

// Networks is what only a view of all nodes shows of their interfaces.
type Networks struct {
	// Shared lists the addresses that several nodes have.
	Shared []netip.Addr
	// Bridged lists the networks of local bridges in which another node is a guest.
	Bridged []netip.Prefix
}

func (n Networks) isShared(i hostaddr.Interface) bool {
	return !slices.ContainsFunc(i.Prefixes, func(prefix netip.Prefix) bool {
		return !slices.Contains(n.Shared, prefix.Addr())
	})
}

// sharesMachine tells a node that has no address of its own, and so may be the same machine as another.
func (n Networks) sharesMachine(all []hostaddr.Interface) bool {
	return !slices.ContainsFunc(all, func(i hostaddr.Interface) bool { return !n.isShared(i) })
}

// choosesInterfaces tells Open MPI's two lists. It turns TCP off if both are set, wherever that was done.
func choosesInterfaces(name string) bool {
	return strings.Contains(name, "btl_tcp_if_include") || strings.Contains(name, "btl_tcp_if_exclude")
}

// UsefulInterfaces lists a node's interfaces that lead to the other nodes. It is "" if all do, or none.
//
// Open MPI pairs each interface with one of the peer's in the same network, and sends over all pairs. With a docker0
// on each node, it thus connects to itself.
func UsefulInterfaces(all []hostaddr.Interface, networks Networks) string {
	isLocal := func(i hostaddr.Interface) bool {
		hasGuest := slices.ContainsFunc(i.Prefixes, func(prefix netip.Prefix) bool {
			return slices.Contains(networks.Bridged, prefix.Masked())
		})
		return i.NoCarrier || i.LocalBridge && !hasGuest
	}

	// Two names of one machine share all their addresses, and still reach each other.
	useful := withoutUnlessAll(withoutUnlessAll(all, isLocal), networks.isShared)
	if len(useful) == len(all) {
		return ""
	}

	var names []string
	for _, i := range useful {
		names = append(names, listedName(i))
	}
	return strings.Join(names, ",")
}

func withoutUnlessAll(interfaces []hostaddr.Interface, drop func(hostaddr.Interface) bool) []hostaddr.Interface {
	kept := slices.DeleteFunc(slices.Clone(interfaces), drop)
	if len(kept) == 0 {
		return interfaces
	}
	return kept
}

// listedName gives the network in place of a name that Open MPI would take for one, or would split.
func listedName(i hostaddr.Interface) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if strings.IndexAny(i.Name, letters) != 0 || strings.Contains(i.Name, ",") {
		return i.Prefixes[0].Masked().String()
	}
	return i.Name
}

// loneInterfaces lists the loopback interface, and those that may lead to a host that a spawn adds. Open MPI 4 would
// try the first on that host too.
func loneInterfaces(all []hostaddr.Interface, library Library) string {
	names := []string{"lo"}
	for _, i := range all {
		if !i.NoCarrier && !i.LocalBridge {
			names = append(names, listedName(i))
		}
	}

	if library == OpenMPI4 && len(names) > 1 {
		names = names[1:]
	}
	return strings.Join(names, ",")
}
