package mpilib

import "tutti/internal/job"

// IsLauncher tells by its name a process that starts MPI programs as the ranks of a job of its own.
var IsLauncher = job.Names("mpirun*", "mpiexec*", "orterun", "prterun", "prun", "hydra_*", "srun", "flux*", "tutti")
