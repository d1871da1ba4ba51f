package mpilib

import (
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// Open MPI and UCX read their settings only after the process has connected to its launcher. Behind a wrapper, tutti
// can therefore still correct its own settings, once it has seen what the wrapper made of the process.

// transportsVariable chooses Open MPI's ways of sending.
const transportsVariable = "OMPI_MCA_btl"

// WithoutSharedMemory is for ranks that may have the same pid, since Open MPI would take the other's memory for its
// own. It is empty if the user has named the transports to use.
func WithoutSharedMemory(env job.Env) job.Env {
	others, excludes := strings.CutPrefix(env.Get(transportsVariable), "^")
	if !excludes && env.Has(transportsVariable) {
		return nil
	}
	return job.Env{transportsVariable + "=" + strings.TrimSuffix("^sm,smcuda,vader,"+others, ",")}
}

// Dormant holds the settings that a container may need, under names that only a Correction puts into force.
func Dormant(env job.Env) (entries job.Env) {
	for _, entry := range slices.Concat(WithoutSharedMemory(env), correctable(WithoutSingleCopies(env))) {
		entries = append(entries, dormant(entry))
	}
	return entries
}

// correctable leaves out what MPICH has read before it connects.
func correctable(settings job.Env) job.Env { return settings.Without(job.Names(cmaVariable)) }

// dormant gives an entry a name of the same length that nothing reads. Open MPI's still begin with OMPI_, by which
// wrappers pick them for a container. UCX would warn of an unknown name that begins as its own do.
func dormant(entry string) string {
	rest, isOfOpenMPI := strings.CutPrefix(entry, "OMPI_MCA_")
	if isOfOpenMPI {
		return "OMPI_OFF_" + rest
	}
	return "_" + entry[1:]
}

// Correction replaces an entry of a process's environment with one of the same length.
type Correction struct{ Old, New string }

// Process is what a wrapper has made of a rank's MPI program.
type Process struct {
	Library   Library
	Env       job.Env
	Isolation proc.Isolation
}

// Corrections takes the variables that the rank was given.
func (p Process) Corrections(given job.Env) []Correction {
	corrections := slices.Concat(p.ofInterfaces(given), p.ofTransports(given))
	for _, entry := range p.lacks() {
		if slices.Contains(p.Env, dormant(entry)) {
			corrections = append(corrections, Correction{dormant(entry), entry})
		}
	}
	return corrections
}

// ofInterfaces allows for Open MPI's refusal of a list to include beside one to exclude. The wrapper's must win.
func (p Process) ofInterfaces(given job.Env) []Correction {
	interfaces := added(given, InterfacesVariable)
	collides := interfaces != "" && p.Env.Has("OMPI_MCA_btl_tcp_if_exclude")
	misleads := p.Library == OpenMPI4 && strings.HasPrefix(interfaces, InterfacesVariable+"=lo,") // See loneInterfaces.
	if !collides && !misleads {
		return nil
	}
	return []Correction{{interfaces, dormant(interfaces)}}
}

func (p Process) ofTransports(given job.Env) []Correction {
	transports, chosen := p.Env.Lookup(transportsVariable)
	others, offered := p.Env.Lookup(dormant(transportsVariable))
	if !p.Isolation.PIDs || !offered || chosen && transports != given.Get(transportsVariable) {
		return nil
	}

	current, wanted := transportsVariable+"="+transports, transportsVariable+"="+others
	return []Correction{{current, dormant(current)}, {dormant(wanted), wanted}}
}

// lacks returns the single-copy settings that the process needs, and that nobody has given it.
func (p Process) lacks() job.Env {
	switch {
	case p.Isolation.Users || p.Isolation.PIDs:
		return WithoutSingleCopies(p.Env)
	case p.Isolation.Filter:
		return UnderFilter(p.Env)
	}
	return nil
}

// NeedsCMAOff reports whether DisableCMA applies. It takes the variables that the rank was given, which have Dormant
// ones only if it has others on its node.
func (p Process) NeedsCMAOff(given job.Env) bool {
	mayHaveCMA := p.Library == MPICH || p.Library == StandardABI
	isOffered := slices.ContainsFunc(singleCopiesOff, func(entry string) bool {
		return slices.Contains(given, dormant(entry))
	})
	return mayHaveCMA && isOffered && p.lacks().Has(cmaVariable)
}
