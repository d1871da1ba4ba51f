package slurm

import (
	"context"
	"strings"

	"tutti/internal/job"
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
	traits := start.Traits{Name: job.Slurm, Way: "through srun", Whole: true, InStep: true}
	for _, entry := range d.Config.Env.ForSrun() {
		name, _, _ := strings.Cut(entry, "=")
		traits.Given = append(traits.Given, name)
	}
	return traits
}

// Connect dials an agent, since srun has started them all.
func (d Dialer) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	return dial.Dialer{Config: d.Config, Secret: d.Secret}.Connect(ctx, route)
}
