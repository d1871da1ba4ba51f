package boot

import (
	"context"
	"time"

	"tutti/internal/proc"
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
	Secret *Secret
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
