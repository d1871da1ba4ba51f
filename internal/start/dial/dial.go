// Package dial links a parent and an agent over TCP, for when no command carries their stdio. Both ends prove by
// mutual TLS that they have a key, which is never in arguments or variables, where other users could read it.
//
//	who listens   the secret travels             the agent calls   the parent calls
//	the agent     on the agent's stdin           AwaitParent       Dialer.Connect
//	the agent     on the agent's stdout          Announce          Announced
//	the parent    not at all: each has a key     CallParent        CallBack.Connect
package dial

import (
	"cmp"
	"context"
	"io"
	"net/netip"

	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/hostaddr"
)

// Dialer reaches agents that already listen at the Addresses of their routes.
type Dialer struct {
	Config start.Config
	// Secret is the one that those agents were admitted with.
	Secret *mtls.Secret
}

// Admission returns the line that gives an agent in AwaitParent its secret.
func Admission(secret *mtls.Secret) string {
	return bootstrap.Report{Node: bootstrap.AnyNode, Word: bootstrap.SaysSecret, Text: secret.Text()}.String()
}

// Connect dials an agent.
func (d Dialer) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	const form = "cannot connect to tutti's agent on %s: %s"
	if d.Secret == nil { // An agent that was not dialled itself leaves this child to the launcher.
		return nil, start.Failure(route.Host, form, route.Host, "its parent was not given the secret")
	}

	addresses := inOrder(route.Addresses, route.Host, d.Config.Remote.Interface)
	ctx, cancel := deadlines.WithLimit(ctx, d.Config.ReachLimit())
	defer cancel()
	stream, err := mtls.DialAny(ctx, d.Secret, cmp.Or(route.Alias, route.Host), addresses)
	if err == nil {
		return dialled{stream}, nil
	}

	reason := err.Error()
	if deadlines.Overdue(ctx) {
		reason = start.NoAnswer(d.Config.ReachLimit())
	}
	return nil, start.Failure(route.Host, form, route.Host, reason).
		Advise("the job's nodes must accept TCP on any port; -iface chooses the network")
}

// inOrder returns the addresses at which to try a host, the likeliest first. interfaces is the value of -iface.
func inOrder(listed []string, host, interfaces string) []netip.AddrPort {
	addresses := mtls.OrderAddresses(listed, hostaddr.OwnAddresses(), hostaddr.HasName(host))
	if len(addresses) == 0 && interfaces == "" { // A cluster of one machine may have no network but loopback.
		return mtls.OrderAddresses(listed, nil, true)
	}
	return addresses
}

type dialled struct{ io.ReadWriteCloser }

// End knows no fate, since no process of this parent carried the connection.
func (dialled) End(context.Context) string { return "" }
