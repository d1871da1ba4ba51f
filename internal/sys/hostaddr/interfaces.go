package hostaddr

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Interface is a network interface that is up and has an IPv4 address. The loopback interface is not one.
type Interface struct {
	// Name is the label of its first address, which is how an MPI library knows it.
	Name     string
	Prefixes []netip.Prefix
	// NoCarrier means that nothing is connected to it.
	NoCarrier bool
	// LocalBridge means that it joins only this machine's containers and virtual machines, as docker0 does.
	LocalBridge bool
}

// Interfaces asks the kernel, since /sys may show another network namespace. It is empty if the kernel does not answer.
func Interfaces() (found []Interface) {
	links := readLinks()
	places := map[uint32]int{}
	for _, r := range dump(unix.RTM_GETADDR, unix.AF_INET) {
		index, bits := binary.NativeEndian.Uint32(r.header[4:]), int(r.header[1])
		address, valid := netip.AddrFromSlice(r.attributes[unix.IFA_LOCAL])
		l := links[index]
		if !valid || address.IsLoopback() || l.flags&(unix.IFF_UP|unix.IFF_LOOPBACK|unix.IFF_SLAVE) != unix.IFF_UP {
			continue
		}

		place, known := places[index]
		if !known {
			place = len(found)
			places[index] = place
			found = append(found, Interface{
				Name:        unix.ByteSliceToString(r.attributes[unix.IFA_LABEL]),
				NoCarrier:   l.flags&unix.IFF_RUNNING == 0,
				LocalBridge: l.kind == "bridge" && !l.leadsOut,
			})
		}
		found[place].Prefixes = append(found[place].Prefixes, netip.PrefixFrom(address, bits))
	}
	return found
}

// link is what the kernel says of one interface.
type link struct {
	flags uint32
	// kind is "" for a real device.
	kind string
	// leadsOut means that it has the default route, or a port that is not a guest's.
	leadsOut bool
}

func readLinks() map[uint32]link {
	links := map[uint32]link{}
	var leadOut []uint32
	for _, r := range dump(unix.RTM_GETLINK, unix.AF_UNSPEC) {
		index := binary.NativeEndian.Uint32(r.header[4:])
		l := link{flags: binary.NativeEndian.Uint32(r.header[8:]), kind: kindIn(r.attributes[unix.IFLA_LINKINFO])}
		links[index] = l

		master := r.attributes[unix.IFLA_MASTER]
		if len(master) == 4 && !slices.Contains([]string{"veth", "tun", "dummy"}, l.kind) {
			leadOut = append(leadOut, binary.NativeEndian.Uint32(master))
		}
	}

	if slices.ContainsFunc(slices.Collect(maps.Values(links)), func(l link) bool { return l.kind == "bridge" }) {
		leadOut = append(leadOut, withDefaultRoutes()...)
	}
	for _, index := range leadOut {
		l := links[index]
		l.leadsOut = true
		links[index] = l
	}
	return links
}

func withDefaultRoutes() (indexes []uint32) {
	for _, r := range dump(unix.RTM_GETROUTE, unix.AF_INET) {
		isDefault, device := r.header[1] == 0, r.attributes[unix.RTA_OIF]
		if isDefault && len(device) == 4 {
			indexes = append(indexes, binary.NativeEndian.Uint32(device))
		}
	}
	return indexes
}

// kindIn reads a link's nested attributes, of which the kind comes first if there is one.
func kindIn(info []byte) string {
	if len(info) < unix.SizeofRtAttr || binary.NativeEndian.Uint16(info[2:]) != unix.IFLA_INFO_KIND {
		return ""
	}
	return unix.ByteSliceToString(info[unix.SizeofRtAttr:])
}

// record is one message of a netlink dump. Its header is that of its family, such as ifinfomsg.
type record struct {
	header     []byte
	attributes map[uint16][]byte
}

func dump(request, family int) (records []record) {
	data, _ := syscall.NetlinkRIB(request, family)
	messages, _ := syscall.ParseNetlinkMessage(data)
	for _, message := range messages {
		attributes, err := syscall.ParseNetlinkRouteAttr(&message)
		if err != nil { // The message that ends the dump has none.
			continue
		}

		r := record{header: message.Data, attributes: map[uint16][]byte{}}
		for _, attribute := range attributes {
			r.attributes[attribute.Attr.Type&^unix.NLA_F_NESTED] = attribute.Value
		}
		records = append(records, r)
	}
	return records
}
