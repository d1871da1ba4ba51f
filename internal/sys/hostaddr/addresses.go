package hostaddr

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"

	"tutti/internal/job"
)

// Address is one address of a network interface that is up.
type Address struct {
	Interface string
	Prefix    netip.Prefix
}

// IsAmong reads a list of interfaces and networks.
func (a Address) IsAmong(list string) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(wanted string) bool {
		network, err := netip.ParsePrefix(wanted)
		return wanted == a.Interface || err == nil && network.Contains(a.Prefix.Addr())
	})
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

// BindWithin calls bind with one port after another until it finds a free one. It starts at random, so that launches
// at the same moment do not try the same.
func BindWithin(ports job.Ports, bind func(port uint16) error) (err error) {
	for port := range ports.From(rand.IntN(1 << 16)) {
		err = bindUnclaimed(port, bind)
		if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	if err != nil && ports != (job.Ports{}) {
		return fmt.Errorf("none of --port-range %v can be had: %w", ports, err)
	}
	return err
}

// bindUnclaimed takes a port that another launch keeps for its library to be in use.
func bindUnclaimed(port uint16, bind func(port uint16) error) error {
	if port == 0 {
		return bind(port)
	}

	claim, err := ClaimPort(port)
	if errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	if err == nil {
		defer claim.Release()
	}
	return bind(port)
}
