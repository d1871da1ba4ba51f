// Package framework holds what the processes of PyTorch and JAX need to find each other. It does no I/O.
//
// It is a pure core.
package framework

import (
	"strings"

	"tutti/internal/job"
)

// Variables lists those that a framework's ranks may get from the user in the place of tutti.
func Variables(kind job.Framework) []string {
	switch kind {
	case job.Torch:
		return strings.Fields(`MASTER_ADDR MASTER_PORT TORCH_NCCL_ASYNC_ERROR_HANDLING OMP_NUM_THREADS
			GLOO_SOCKET_IFNAME NCCL_SOCKET_IFNAME
			RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE ROLE_RANK ROLE_WORLD_SIZE`)
	case job.JAX:
		return []string{"JAX_COORDINATOR_ADDRESS", "JAX_LOCAL_DEVICE_IDS"}
	}
	return nil
}
