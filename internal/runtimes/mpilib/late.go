package mpilib

import (
	"strings"

	"tutti/internal/job"
)

// Open MPI reads its choice of transports and interfaces only after it has connected to its launcher. Behind a wrapper,
// tutti can therefore still correct its own settings, once it has seen what the wrapper made of the process.

// transportsVariable chooses Open MPI's ways of sending. dormant begins the name of a variable that nothing reads.
const (
	transportsVariable = "OMPI_MCA_btl"
	dormant            = '_'
)

// WithoutSharedMemory is for ranks that may have the same pid, since Open MPI would take the other's memory for its
// own. It is empty if the user has named the transports to use.
func WithoutSharedMemory(env job.Env) job.Env {
	others, excludes := strings.CutPrefix(env.Get(transportsVariable), "^")
	if !excludes && env.Has(transportsVariable) {
		return nil
	}
	return job.Env{transportsVariable + "=" + strings.TrimSuffix("^sm,vader,"+others, ",")}
}

// Dormant is WithoutSharedMemory under a name that only a Correction puts into force.
func Dormant(env job.Env) (entries job.Env) {
	for _, entry := range WithoutSharedMemory(env) {
		entries = append(entries, string(dormant)+entry[1:])
	}
	return entries
}

// Correction gives an entry of a process's environment another first letter.
type Correction struct {
	Entry  string
	Letter byte
}

// Process is what a wrapper has made of a rank's MPI program. OwnPIDs means that it is in a PID namespace of its own.
type Process struct {
	Library Library
	Env     job.Env
	OwnPIDs bool
}

// Corrections takes the variables that the rank was given.
func (p Process) Corrections(given job.Env) (corrections []Correction) {
	// Open MPI refuses a list of interfaces to include beside one to exclude, and the wrapper's must win.
	interfaces := added(given, InterfacesVariable)
	collides := interfaces != "" && p.Env.Has("OMPI_MCA_btl_tcp_if_exclude")
	misleads := p.Library == OpenMPI4 && strings.HasPrefix(interfaces, InterfacesVariable+"=lo,") // See loneInterfaces.
	if collides || misleads {
		corrections = append(corrections, Correction{interfaces, dormant})
	}

	transports, chosen := p.Env.Lookup(transportsVariable)
	if !p.OwnPIDs || chosen && transports != given.Get(transportsVariable) {
		return corrections
	}
	offered := p.Env.Only(job.Names(string(dormant) + transportsVariable[1:]))
	for _, entry := range offered {
		corrections = append(corrections,
			Correction{transportsVariable + "=" + transports, dormant}, Correction{entry, transportsVariable[0]})
	}
	return corrections
}
