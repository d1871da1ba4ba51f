package framework

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
)

// Site is where a node could host the meeting.
type Site struct {
	// Port is kept free for it.
	Port uint16
	// Addresses are those that the user allows, with their networks.
	Addresses []netip.Prefix
}

// Address picks one of rank 0's node that the others reach: the first in a network that they are all in. One that
// another node has too, as with docker0, is no use. Failing that, the node goes by its name.
func Address(name string, first Site, others []Site) string {
	if len(others) == 0 {
		return "127.0.0.1"
	}
	for _, own := range first.Addresses {
		apart := func(other Site) bool {
			near := func(theirs netip.Prefix) bool { return own.Contains(theirs.Addr()) }
			return !slices.ContainsFunc(other.Addresses, near) || slices.Contains(other.Addresses, own)
		}
		if own.Addr().IsGlobalUnicast() && !slices.ContainsFunc(others, apart) {
			return own.Addr().String()
		}
	}
	return name
}

// Meeting gives the variables that are the same for all ranks, less those that the user has set. series names the
// attempts of a launch that may be restarted.
func Meeting(settings job.Settings, series, address string, port uint16, user job.Env) job.Env {
	number := strconv.Itoa(int(port))
	switch settings.Framework {
	case job.Torch:
		chosen := job.Env{"MASTER_ADDR=" + address, "MASTER_PORT=" + number, "TORCH_NCCL_ASYNC_ERROR_HANDLING=1"}
		return append(chosen.Without(user.Has),
			"ROLE_NAME=default", "TORCHELASTIC_USE_AGENT_STORE=False",
			"TORCHELASTIC_MAX_RESTARTS="+strconv.Itoa(settings.MaxRestarts),
			"TORCHELASTIC_RUN_ID="+cmp.Or(series, "none"))
	case job.JAX:
		// JAX has no variables of its own for a rank and a size. It reads Open MPI's if this one of version 4 is there.
		if strings.Contains(address, ":") {
			address = "[" + address + "]"
		}
		endpoint := address + ":" + number
		chosen := job.Env{"JAX_COORDINATOR_ADDRESS=" + endpoint}
		return append(chosen.Without(user.Has), "OMPI_MCA_orte_hnp_uri=0.0;tcp://"+endpoint)
	}
	return nil
}
