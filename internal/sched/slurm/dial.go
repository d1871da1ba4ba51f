package slurm

import (
	"context"
	"io"
	"strings"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/hostaddr"
)

// Dialer is the method of a parent whose children already listen, as every agent's in a step do.
type Dialer struct {
	start.Simple
	Config start.Config
	Secret *mtls.Secret
}

// Traits are those of a step.
func (d Dialer) Traits() start.Traits {
	traits := start.Traits{Name: job.Slurm, Way: "through srun", Whole: true, InStep: true}
	for _, entry := range d.Config.Env.ForSrun() {
		name, _, _ := strings.Cut(entry, "=")
		traits.Given = append(traits.Given, name)
	}
	return traits
}

// admission tells an agent the secret by which it will know its parent.
func (d Dialer) admission() string {
	return bootstrap.Report{Node: bootstrap.AnyNode, Word: bootstrap.SaysSecret, Text: d.Secret.Text()}.String()
}

// Connect dials an agent.
func (d Dialer) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	addresses := mtls.OrderAddresses(route.Addresses, hostaddr.OwnAddresses(), hostaddr.HasName(route.Host))
	if len(addresses) == 0 && d.Config.Remote.Interface == "" {
		addresses = mtls.OrderAddresses(route.Addresses, nil, true) // a cluster of one machine with no network
	}

	ctx, cancel := deadlines.WithLimit(ctx, d.Config.ReachLimit())
	defer cancel()
	stream, err := mtls.DialAny(ctx, d.Secret, route.Host, addresses)
	if err == nil {
		return conn{stream}, nil
	}

	reason := err.Error()
	if deadlines.Overdue(ctx) {
		reason = start.NoAnswer(d.Config.ReachLimit())
	}
	return nil, start.Failure(route.Host, "cannot connect to tutti's agent on %s: %s", route.Host, reason).
		Advise("the job's nodes must accept TCP on any port; -iface chooses the network")
}

type conn struct{ io.ReadWriteCloser }

func (conn) End(context.Context) string { return "" }
