package hostaddr

import (
	"context"
	"net"
	"slices"
	"strings"
)

// MeansHere reports whether those who call a name reach this machine. A name that does not resolve, as a pod's may not
// at first, does if it begins with this machine's.
func MeansHere(ctx context.Context, name string) bool {
	if HasName(name) {
		return true
	}

	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if err != nil {
		label, _, _ := strings.Cut(name, ".")
		return strings.EqualFold(label, Hostname())
	}
	return slices.ContainsFunc(addresses, isOwnAddress)
}
