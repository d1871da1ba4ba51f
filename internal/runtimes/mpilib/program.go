// Package mpilib holds what tutti knows of each MPI library: how to recognise it and what it needs.
// Python and shell wrappers hide the library, so what is recognised here is only ever a hint.
package mpilib

import (
	"maps"
	"slices"

	"tutti/internal/job"
)

// Library is an MPI implementation, as finely as tutti needs to tell them apart.
type Library uint8

// The libraries.
const (
	Unknown Library = iota
	OpenMPI4
	OpenMPI5
	// MPICH40 is the last MPICH that does not ask its launcher for the topology.
	MPICH40
	// MPICH stands for every other version, and for relatives such as MVAPICH.
	MPICH
	IntelMPI
	// OpenMPI6 stands for later versions too.
	OpenMPI6
	// StandardABI is MPI 5's libmpi_abi from an unknown maker. It may only pass the calls on, to any MPI.
	StandardABI
	// CrayMPICH stands for all that is built on Cray's PMI, which reads a launch file and never contacts tutti.
	CrayMPICH
)

func (l Library) String() string {
	return [...]string{
		Unknown: "no recognised MPI", StandardABI: "an MPI with the standard ABI",
		OpenMPI4: "Open MPI 4", OpenMPI5: "Open MPI 5", OpenMPI6: "Open MPI 6",
		MPICH40: "MPICH 4.0", MPICH: "MPICH or a relative", IntelMPI: "Intel MPI", CrayMPICH: "Cray MPICH",
	}[l]
}

// IsOpenMPI reports whether the library can only be started through PMIx.
func (l Library) IsOpenMPI() bool { return l == OpenMPI4 || l == OpenMPI5 || l == OpenMPI6 }

// mayHideOpenMPI reports whether the ranks could still turn out to use it.
func (l Library) mayHideOpenMPI() bool { return l == Unknown || l == StandardABI }

// Program is what can be learnt of an executable without running it.
type Program struct {
	Path    string
	Library Library
	// MPI is the path of its MPI library, or "".
	MPI string
	// Libraries maps sonames to paths, and missing ones to "".
	Libraries map[string]string
}

// Inspect reads an executable's libraries, as they would be found under env.
func Inspect(path string, env job.Env) Program {
	p := Program{Path: path, Libraries: closure(path, env)}
	p.Library, p.MPI = identify(p.Libraries)
	return p
}

// MayUsePMIx is false only for a recognised library that neither needs nor links libpmix.
func (p Program) MayUsePMIx() bool {
	_, linked := p.Libraries[PMIxSoname]
	return p.Library.mayHideOpenMPI() || p.Library.IsOpenMPI() || linked
}

// MayBeWrapper is false for a program that links a library through which it will itself reach the launcher.
func (p Program) MayBeWrapper() bool { return p.Library == Unknown && !p.LinksPMIClient() }

// LinksPMIClient reports whether it speaks PMI through a library that may know only descriptors.
func (p Program) LinksPMIClient() bool {
	isClient := job.Names("libpmi.so*", "libpmi2.so*", "libflux-core.so*")
	return slices.ContainsFunc(slices.Collect(maps.Keys(p.Libraries)), isClient)
}
