package framework

import (
	"cmp"
	"strconv"
	"strings"

	"tutti/internal/job"
)

// Meeting gives the variables that are the same for all ranks, less those that the user has set. series names the
// attempts of a launch that may be restarted.
func Meeting(settings job.Settings, series, address string, port uint16, user job.Env) job.Env {
	number := strconv.Itoa(int(port))
	switch settings.Framework {
	case job.Torch:
		chosen := job.Env{"MASTER_ADDR=" + address, "MASTER_PORT=" + number, "TORCH_NCCL_ASYNC_ERROR_HANDLING=1"}
		run := cmp.Or(settings.Torchrun, &job.Torchrun{Role: "default", RunID: cmp.Or(series, "none")})
		return append(chosen.Without(user.Has),
			"ROLE_NAME="+run.Role, "TORCHELASTIC_USE_AGENT_STORE=False",
			"TORCHELASTIC_MAX_RESTARTS="+strconv.Itoa(settings.MaxRestarts),
			"TORCHELASTIC_RUN_ID="+run.RunID)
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
