package mpilib

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

// Namer names the jobs of one launch.
//
// A name is a secret, because libpmix listens on loopback TCP and admits whoever knows it. It must also stay
// unique once hashed, because libraries name shared memory after it. Open MPI 5 keeps 16 bits of a hash of the
// part before the @ and 16 bits of the number after it, so that number starts at random too.
type Namer struct {
	secret string
	first  int
}

// NewNamer draws a launch's names.
func NewNamer() Namer { return Namer{secret: rand.Text(), first: mathrand.IntN(1 << 15)} }

// Name returns a job's name.
func (n Namer) Name(id job.ID) string { return fmt.Sprintf("tutti-%s@%d", n.secret, n.first+int(id)) }

// WantsEveryBanner reports whether the user has told Open MPI's launcher to show each rank's copy of a message.
func WantsEveryBanner(spec job.Spec) bool {
	env := spec.Env.With(spec.Apps[0].Env)
	for _, name := range []string{"OMPI_MCA_orte_base_help_aggregate", "OMPI_MCA_opal_base_help_aggregate"} {
		if value := strings.ToLower(env.Get(name)); value == "0" || value == "false" {
			return true
		}
	}
	return false
}

// EndsInit reports whether Open MPI's ranks need no more of each other to start, once a fence has ended. MPI_Init
// exchanges data and then has a barrier, unless it is told to do without.
func EndsInit(fence exchange.Fence, spec job.Spec) bool {
	return !fence.Collects || spec.Env.With(spec.Apps[0].Env).Has("OMPI_MCA_async_mpi_init")
}
