package machine

import (
	"net"
	"net/netip"
	"sync"
)

// Address is one address of a network interface that is up.
type Address struct {
	Interface string
	Prefix    netip.Prefix
}

// OwnAddresses lists this machine's addresses.
var OwnAddresses = sync.OnceValue(func() []Address {
	var own []Address
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		addresses, _ := i.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err == nil && i.Flags&net.FlagUp != 0 {
				own = append(own, Address{i.Name, prefix})
			}
		}
	}
	return own
})
