package shell

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tutti/internal/machine"
	"tutti/internal/proc"
	"tutti/internal/secure"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

// detourLimit is how long an agent tries to reach another before it leaves that to the launcher.
const detourLimit = 10 * time.Second

// Starter starts or dials the children of one parent.
type Starter struct {
	Table *proc.Table
	Setup *wire.Setup
	// Secret admits the parent to agents that srun started.
	Secret *secure.Secret
	// Inner marks an agent, whose failure to reach a child is not final.
	Inner bool
}

// Connect returns a link to a peer.
func (s Starter) Connect(ctx context.Context, peer wire.Peer) (tree.Child, error) {
	if err := ctx.Err(); err != nil {
		return tree.Child{}, err
	}
	limit := s.Setup.Remote.Timeout
	if s.Inner {
		limit = min(limit, detourLimit)
	}
	switch {
	case peer.Local:
		return Local(s.Table, s.Setup.Settings.KeepDaemons)
	case peer.Addresses != nil:
		return s.dial(ctx, peer, limit)
	}
	return s.ssh(ctx, peer, limit)
}

func (s Starter) dial(ctx context.Context, peer wire.Peer, limit time.Duration) (tree.Child, error) {
	addresses := secure.OrderAddresses(peer.Addresses, machine.OwnAddresses(), s.Setup.Remote.Interface, machine.HasName(peer.Host))
	if len(addresses) == 0 && s.Setup.Remote.Interface == "" {
		addresses = secure.OrderAddresses(peer.Addresses, nil, "", true) // a cluster of one machine with no network
	}
	ctx, done := withPatience(ctx, limit)
	defer done()
	conn, err := secure.DialAny(ctx, s.Secret, peer.Host, addresses)
	if err != nil {
		if errors.Is(context.Cause(ctx), errOverdue) {
			err = fmt.Errorf("no answer for %v (--node-timeout)", limit)
		}
		return tree.Child{}, nodeFailure(peer.Host, "cannot connect to tutti's agent on %s: %v", peer.Host, err).
			Advise("the job's nodes must accept TCP on any port; -iface chooses the network")
	}
	return tree.Child{Conn: conn, End: func(bool) string { return "" }}, nil
}
