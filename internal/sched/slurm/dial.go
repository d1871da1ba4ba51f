package slurm

import (
	"context"
	"strings"

	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/start/mtls"
)

// Dialer is the method of a parent whose children already listen, as every agent's in a step do.
type Dialer struct {
	start.Simple
	Config start.Config
	Secret *mtls.Secret
}

// Traits are those of a step.
func (d Dialer) Traits() start.Traits {
	traits := start.Traits{
		Scheduler: "Slurm", Way: "through srun", Whole: true, NetworkPerWave: true, Signalled: true, Equipped: true,
	}

	// Slurm's own variables repeat the flags of the agents' step. Those that describe a node are in NodeRules.
	traits.Echoes = []string{"SLURM_*", "SRUN_*"}
	for _, entry := range srunEnv(d.Config.Env) {
		name, _, _ := strings.Cut(entry, "=")
		traits.Echoes = append(traits.Echoes, name)
	}
	return traits
}

// Connect dials an agent, since srun has started them all.
func (d Dialer) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	return dial.Dialer{Config: d.Config, Secret: d.Secret}.Connect(ctx, route)
}
