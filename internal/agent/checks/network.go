package checks

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/tree/wire"
)

const (
	beaconLife = time.Minute
	dialLimit  = 3 * time.Second
)

// Light opens a beacon for a while, and lists the IPv4 addresses that an MPI library would offer its peers.
func Light(host string) wire.Beacon {
	beacon := wire.Beacon{Host: host, Token: rand.Text()}
	interfaces, _ := net.Interfaces()
	for _, card := range interfaces {
		addresses, _ := card.Addrs()
		for _, address := range addresses {
			if ip, _ := address.(*net.IPNet); ip != nil && ip.IP.To4() != nil && card.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
				beacon.Interfaces = append(beacon.Interfaces, wire.Interface{Name: card.Name, Address: ip.IP.String()})
			}
		}
	}
	listener, err := net.ListenTCP("tcp4", nil)
	if err != nil {
		return beacon
	}
	beacon.Port = netip.MustParseAddrPort(listener.Addr().String()).Port()
	_ = listener.SetDeadline(time.Now().Add(beaconLife))
	go func() {
		defer func() { _ = listener.Close() }()
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, beacon.Token)
			_ = conn.Close()
		}
	}()
	return beacon
}

// Reach tries each address of the next node in the ring, as MPI over TCP would.
func Reach(ctx context.Context, ring []wire.Beacon, host string) []diagnosis.Finding {
	self := slices.IndexFunc(ring, func(b wire.Beacon) bool { return b.Host == host })
	own, next := ring[self], ring[(self+1)%len(ring)]
	reached := make([]bool, len(next.Interfaces))
	isOwn := func(card wire.Interface) bool {
		return slices.ContainsFunc(own.Interfaces, func(mine wire.Interface) bool { return mine.Address == card.Address })
	}
	var dials sync.WaitGroup
	for i, card := range next.Interfaces {
		if address, err := netip.ParseAddr(card.Address); err == nil && !isOwn(card) {
			dials.Go(func() { reached[i] = greets(ctx, netip.AddrPortFrom(address, next.Port), next.Token) })
		}
	}
	dials.Wait()
	var good, twins, dead []string
	for i, card := range next.Interfaces {
		switch {
		case reached[i]:
			good = append(good, card.Name)
		case isOwn(card):
			twins = append(twins, card.Name+" ("+card.Address+")")
		default:
			dead = append(dead, card.Name)
		}
	}
	if len(good) == 0 {
		return []diagnosis.Finding{grade(ok("network", "cannot reach %s over TCP on any interface", next.Host), diagnosis.Faulty, "open the firewall between the nodes: MPI uses any port")}
	}
	list := strings.Join(slices.Compact(good), ",")
	fix := "keep MPI off it: OMPI_MCA_btl_tcp_if_include=" + list + ", UCX_NET_DEVICES=" + list + " or FI_TCP_IFACE=" + good[0]
	found := []diagnosis.Finding{ok("network", "each reaches the next over %s", list)}
	if len(twins) > 0 {
		found = append(found, grade(ok("network", "%s has the same address on other nodes, which misleads MPI", strings.Join(twins, ", ")), diagnosis.Warning, fix))
	}
	if len(dead) > 0 {
		found = append(found, grade(ok("network", "the next node does not answer on %s, where MPI may hang", strings.Join(dead, ", ")), diagnosis.Warning, fix))
	}
	return found
}

func greets(ctx context.Context, address netip.AddrPort, token string) bool {
	conn, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp4", address.String())
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(dialLimit))
	greeting, _ := io.ReadAll(io.LimitReader(conn, int64(len(token))))
	return string(greeting) == token
}
