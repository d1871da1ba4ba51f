package daemon

import (
	"context"

	"tutti/internal/agent/linger"
	"tutti/internal/agent/node"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// Node is the machine on which a daemon runs. Its methods are called one at a time, and may block. They mark with step
// whatever could hang.
type Node interface {
	// Prepare describes the machine to the pool.
	Prepare(setup *wire.Setup, step node.Step) (*wire.Ready, error)
	// RemoveDeadLaunches removes what the user's dead launches left. It follows a Prepare that has succeeded.
	RemoveDeadLaunches()
	// Clean ends whatever the guests have left, and removes the daemon's files. It waits for no guest once ctx ends.
	Clean(ctx context.Context, setup *wire.Setup, step node.Step)
}

// OwnNode is the Node of this process. It is prepared as for an agent, so that the pool plans for what agents find.
type OwnNode struct {
	Table *proc.Table
	// Env is the environment with which the process was started.
	Env job.Env

	// prepared stays nil if Prepare fails.
	prepared *node.Node
}

// Prepare changes the environment and the limits of the process, which the guests inherit.
func (n *OwnNode) Prepare(setup *wire.Setup, step node.Step) (*wire.Ready, error) {
	config := node.Config{Setup: setup, OwnEnv: n.Env, Processes: n.Table, Step: step}
	prepared, err := node.Prepare(config)
	if err != nil {
		return nil, err
	}
	n.prepared = prepared
	return prepared.Ready(), nil
}

// RemoveDeadLaunches also ends the containers of those launches.
func (n *OwnNode) RemoveDeadLaunches() { n.prepared.RemoveDeadLaunches() }

// Clean gives the processes that it has adopted from guests the time that an agent gives those of its ranks.
func (n *OwnNode) Clean(ctx context.Context, setup *wire.Setup, step node.Step) {
	terms := wire.LingerTerms{Host: setup.Host, Grace: setup.Grace, KeepDaemons: setup.Settings.KeepDaemons}
	linger.Await(ctx, linger.Options{Table: n.Table, Terms: terms, Waiting: func() {}, Warn: func(string) {}})
	n.Table.KillOffspring(terms.KeepDaemons)

	if n.prepared != nil {
		defer step("removing the job's files")()
		n.prepared.Close()
	}
}
