// Package mpilib holds what tutti knows of each MPI library: how to recognise it and what it needs.
// Python and shell wrappers hide the library, so what is recognised here is only ever a hint.
package mpilib

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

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
	// MPICH stands for every other version, and for relatives such as MVAPICH and Cray's.
	MPICH
	IntelMPI
)

func (l Library) String() string {
	return [...]string{"no recognised MPI", "Open MPI 4", "Open MPI 5", "MPICH 4.0", "MPICH or a relative", "Intel MPI"}[l]
}

// IsOpenMPI reports whether the library can only be started through PMIx.
func (l Library) IsOpenMPI() bool { return l == OpenMPI4 || l == OpenMPI5 }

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
	for _, soname := range slices.Sorted(maps.Keys(p.Libraries)) {
		if library := recognise(soname, p.Libraries[soname]); library != Unknown {
			p.Library, p.MPI = library, p.Libraries[soname]
			break
		}
	}
	return p
}

// recognise goes by the version in the file's name, such as libmpi.so.40.30.4, since several libraries share a soname.
func recognise(soname, path string) Library {
	stem, major, _ := strings.Cut(soname, ".so.")
	cray := strings.HasPrefix(stem, "libmpi_") && major == "12"
	if stem != "libmpi" && stem != "libmpich" && !cray {
		return Unknown
	}
	file := realPath(path)
	age := -1
	if _, version, found := strings.Cut(filepath.Base(file), ".so."+major+"."); found {
		minor, _, _ := strings.Cut(version, ".")
		age, _ = strconv.Atoi(minor)
	}
	switch {
	case major == "40" && age < 40:
		return OpenMPI4
	case major == "40" || major == "80":
		return OpenMPI5
	case major != "12" && major != "0":
		return Unknown
	case path != "" && isIntel(file):
		return IntelMPI
	case major == "12" && age == 2 && !cray:
		return MPICH40
	}
	return MPICH
}

// isIntel looks for a library that only Intel ships, beside libmpi or above its release directory.
func isIntel(libmpi string) bool {
	dir := filepath.Dir(libmpi)
	return beside(libmpi, dir+"/libmpi_ilp64.so") != "" || beside(libmpi, filepath.Dir(dir)+"/libmpi_ilp64.so") != ""
}

// MayUsePMIx is false only for a recognised library that neither needs nor links libpmix.
func (p Program) MayUsePMIx() bool {
	_, linked := p.Libraries[PMIxSoname]
	return p.Library == Unknown || p.Library.IsOpenMPI() || linked
}

// IsSegment tells the names that MPI libraries and their transports give to files in /dev/shm.
func IsSegment(name string) bool {
	return job.Names(
		"vader_segment.*", "sm_segment.*", "osc_sm.*", "osc_rdma.*", "osc_ucx.*", "open_mpi.*", "smsc_*", // Open MPI
		"mpich_shm_*", "mpich_shar_tmp*", "mvp_shm*", "ib_shmem*", "ib_pool*", "slot_shmem*", // MPICH and MVAPICH
		"Intel_MPI_*", "ucx_shm_posix_*", "psm_shm.*", "psm2_shm.*", "psm3_shm.*", "sem.psm*", "fi_shm_*",
	)(name)
}
