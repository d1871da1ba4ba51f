package job

import (
	"time"

	"tutti/internal/job/topo"
)

// Usage is what a rank's process has used, with the children for which it has waited.
type Usage struct {
	CPUTime time.Duration
	// MaxRSS is in bytes, and 0 if the usage is not known.
	MaxRSS int64
}

// Plus adds the times, and keeps the larger peak.
func (u Usage) Plus(other Usage) Usage {
	return Usage{CPUTime: u.CPUTime + other.CPUTime, MaxRSS: max(u.MaxRSS, other.MaxRSS)}
}

// Footprint is what a report says of a rank beyond its fate. CPUs comes with its start, and Usage with its end.
type Footprint struct {
	CPUs topo.Set
	Usage
}

// Software is what a node has found for the first program. Any field may be empty.
type Software struct {
	MPI     string `json:"mpi,omitempty"`
	MPIFile string `json:"mpi_file,omitempty"`
	LibPMIx string `json:"libpmix,omitempty"`
}
