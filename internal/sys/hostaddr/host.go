// Package hostaddr knows the names and addresses of the machine on which this process runs.
package hostaddr

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
)

// Hostname returns this machine's name without its domain.
func Hostname() string {
	name, _ := os.Hostname()
	name, _, _ = strings.Cut(name, ".")
	return name
}

// IsLocal reports whether a host is this machine and this user, so that it needs no ssh.
func IsLocal(host job.Host) bool {
	if host.User != "" {
		me, err := user.Current()
		if err != nil || me.Username != host.User {
			return false
		}
	}
	if HasName(host.Name) {
		return true
	}
	// Of all the names in a long list, only one with this machine's first label is worth a look-up.
	if label, _, _ := strings.Cut(host.Name, "."); !strings.EqualFold(label, Hostname()) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookUpLimit)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host.Name)
	if err != nil {
		return abbreviates(host.Name, canonicalName())
	}
	return slices.ContainsFunc(addresses, isOwnAddress)
}

const lookUpLimit = 2 * time.Second

// canonicalName gives this machine's name with its domain, or "". A new pod has that in /etc/hosts before DNS knows it.
func canonicalName() string {
	ctx, cancel := context.WithTimeout(context.Background(), lookUpLimit)
	defer cancel()
	name, _ := net.DefaultResolver.LookupCNAME(ctx, Hostname())
	return name
}

// abbreviates reports whether a name is the first labels of another.
func abbreviates(name, full string) bool {
	dotted := func(text string) string { return strings.ToLower(strings.TrimSuffix(text, ".")) + "." }
	return strings.HasPrefix(dotted(full), dotted(name))
}

// HasName reports whether a name or an address is this machine's, without asking a name server.
func HasName(name string) bool {
	address, err := netip.ParseAddr(name)
	if err == nil {
		return isOwnAddress(address)
	}
	full, _ := os.Hostname()
	short, _, _ := strings.Cut(full, ".")
	return slices.ContainsFunc([]string{"localhost", "localhost.localdomain", full, short},
		func(own string) bool { return strings.EqualFold(own, name) })
}

func isOwnAddress(address netip.Addr) bool {
	return address.IsLoopback() || slices.ContainsFunc(OwnAddresses(), func(own Address) bool {
		return own.Prefix.Addr() == address.Unmap()
	})
}
