package mtls

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/sys/hostaddr"
)

// headStart is how long one address is tried before the next is tried beside it.
const headStart = 100 * time.Millisecond

// OrderAddresses puts first those on a network that this machine is on, and last those that it has itself:
// unless the peer is this machine, as here says, these are bridges that every node has.
func OrderAddresses(listed []string, own []hostaddr.Address, here bool) []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, entry := range listed {
		_, text, _ := strings.Cut(entry, "=")
		address, err := netip.ParseAddrPort(text)
		switch {
		case err != nil:
		case !address.Addr().IsLoopback():
			addresses = append(addresses, address)
		case here:
			return []netip.AddrPort{address}
		}
	}

	distance := func(a netip.AddrPort) int {
		switch {
		case slices.ContainsFunc(own, func(o hostaddr.Address) bool { return o.Prefix.Addr() == a.Addr() }):
			return 2
		case slices.ContainsFunc(own, func(o hostaddr.Address) bool { return o.Prefix.Contains(a.Addr()) }):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(addresses, func(a, b netip.AddrPort) int { return cmp.Compare(distance(a), distance(b)) })
	return addresses
}

// DialAny returns a connection through whichever address first leads to the right agent.
func DialAny(ctx context.Context, secret *Secret, host string, addresses []netip.AddrPort) (io.ReadWriteCloser, error) {
	config, err := secret.config(host)
	if err != nil {
		return nil, err
	}
	conn, err := dialAny(ctx, config, addresses)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func dialAny(ctx context.Context, config *tls.Config, addresses []netip.AddrPort) (*secured, error) {
	if len(addresses) == 0 {
		return nil, errors.New("it has no address on that interface")
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conns, errs := make([]*secured, len(addresses)), make([]error, len(addresses))
	var attempts sync.WaitGroup
	for i, address := range addresses {
		attempts.Go(func() {
			select {
			case <-time.After(time.Duration(i) * headStart):
			case <-ctx.Done():
			}
			conns[i], errs[i] = dialOne(ctx, config, address)
			if errs[i] == nil {
				cancel()
			}
		})
	}
	attempts.Wait()

	conns = slices.DeleteFunc(conns, func(c *secured) bool { return c == nil })
	if len(conns) == 0 {
		return nil, errs[0]
	}
	for _, spare := range conns[1:] {
		_ = spare.Close()
	}
	return conns[0], nil
}

func dialOne(ctx context.Context, config *tls.Config, address netip.AddrPort) (*secured, error) {
	raw, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	if err != nil {
		return nil, err
	}
	conn := wrap(raw, tls.Client, config)
	err = conn.HandshakeContext(ctx)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}
