package pmix

import (
	"os"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

// offerVariable tells a rank which stores the server has. The rank takes the best that it has too.
const offerVariable = "PMIX_GDS_MODULE"

// privateStore gives each rank a copy of its job's description. Every client has it, embedded PMIx 3 included.
const privateStore = "hash"

// stores is which of libpmix's stores a server offers.
type stores struct {
	// chosen is the user's list, which holds for jobs of any size.
	chosen string
}

// chooseStores comes before the server starts.
func chooseStores(version Version) stores {
	chosen := os.Getenv(mpilib.StoreVariable)
	if chosen == "" && version.Major < 5 {
		_ = os.Setenv(mpilib.StoreVariable, privateStore)
	}
	return stores{chosen}
}

// treatsAsLarge is also true where the user has allowed a shared store.
func (s stores) treatsAsLarge(size int) bool {
	return size >= mpilib.LargeJob || strings.HasPrefix(s.chosen, "^") || strings.Contains(s.chosen, "shmem")
}

// offer narrows what libpmix has put into a rank's variables.
func (s stores) offer(env job.Env, large bool) job.Env {
	if large || s.chosen != "" {
		return env
	}
	return env.With(job.Env{offerVariable + "=" + privateStore})
}
