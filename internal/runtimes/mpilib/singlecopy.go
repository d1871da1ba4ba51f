package mpilib

import (
	"slices"

	"tutti/internal/job"
)

// cmaVariable lets MPICH read another rank's memory.
const cmaVariable = "MPIR_CVAR_CH4_CMA_ENABLE"

var singleCopiesOff = job.Env{
	"OMPI_MCA_btl_vader_single_copy_mechanism=none", cmaVariable + "=0", "I_MPI_SHM_CMA=0",
	"UCX_TLS=^cma", "UCX_POSIX_USE_PROC_LINK=n",
}

// IsOfSingleCopies tells the variables that turn such transfers on or off.
func IsOfSingleCopies(name string) bool { return singleCopiesOff.Has(name) }

// WithoutSingleCopies is for ranks that can neither read another's memory nor open its descriptors. It leaves out what
// the user has set.
func WithoutSingleCopies(user job.Env) job.Env {
	env := slices.Clone(singleCopiesOff)
	if !user.Has("UCX_TLS") {
		// UCX would send large messages within the node over TCP, after which MPICH 4.0 hangs in MPI_Finalize.
		env = append(env, "UCX_TCP_PUT_ENABLE=n")
	}
	return env.Without(user.Has)
}

// UnderFilter is WithoutSingleCopies for ranks that only may not make the system calls. UCX finds that out, and would
// warn that it lacks what it is told not to use.
func UnderFilter(user job.Env) job.Env {
	return WithoutSingleCopies(user).Without(job.Names("UCX_TLS", "UCX_POSIX_*"))
}
