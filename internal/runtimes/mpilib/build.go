package mpilib

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// Build describes a program's library well enough to tell whether its ranks can meet another's. It is zero if unknown.
func (p Program) Build() job.MPIBuild {
	if p.Library == Unknown {
		return job.MPIBuild{}
	}
	build := job.MPIBuild{Name: p.Library.String(), Kind: p.Library.String()}
	build.Intolerant = p.Library != OpenMPI5 && p.Library != OpenMPI6 && p.Library != StandardABI
	if p.MPI != "" {
		build.File = realPath(p.MPI)
	}
	if p.Library == MPICH && strings.Contains(filepath.Base(build.File), ".so.0") { // MVAPICH 3 and later
		build.Kind += " of ABI 0"
	}
	if p.embedsPMIx3() {
		build.Name, build.OwnPMIx = build.Name+" with its own PMIx 3", true
	}
	if p.Library == StandardABI {
		build.Kind = "" // it may be of any
	}
	return build
}

// Loaded finds the MPI library in a process's maps, which show it also behind a wrapper or an interpreter.
func Loaded(maps proc.Maps) Program {
	libraries := map[string]string{}
	for _, m := range maps {
		if !filepath.IsAbs(m.Path) {
			continue
		}
		stem, version, _ := strings.Cut(filepath.Base(m.Path), ".so.")
		major, _, _ := strings.Cut(version, ".")
		libraries[stem+".so."+major] = m.Path
	}

	library, path := identify(libraries)
	return Program{Library: library, MPI: path}
}

// Speaker stands for a library that is known only by its protocol, such as one that is linked statically.
func Speaker(build job.MPIBuild, protocol job.Protocol) job.MPIBuild {
	build.Name = cmp.Or(build.Name, "a library that speaks "+string(protocol))
	build.Protocol, build.Intolerant = protocol, build.Intolerant || protocol == job.PMI
	return build
}

// Lacks names the variable without which a library cannot find its launcher, if a process does not have it, or gives
// "".
func Lacks(library Library, env job.Env) string {
	hasPMI, hasPMIx := env.Has("PMI_FD") || env.Has("PMI_PORT"), env.Has("PMIX_NAMESPACE")
	switch {
	case library.IsOpenMPI() && !hasPMIx:
		return "PMIX_NAMESPACE"
	case library == OpenMPI4 && !env.Has("OMPI_MCA_schizo"):
		return "OMPI_MCA_schizo"
	case library.IsOpenMPI(), library == Unknown, hasPMI, library == StandardABI && hasPMIx:
		return ""
	}
	return "PMI_FD"
}

// HasBegun tells a process that has called MPI_Init from one that only prints its help: a library then starts a thread,
// loads a transport or maps shared memory.
func HasBegun(maps proc.Maps, threads int) bool {
	marks := []string{"/dev/shm/", "/SYSV", "/mca_", "-fi.so"}
	// UCX maps one page of shared memory for a moment while it is loaded.
	isTrial := func(m proc.Mapping) bool {
		return strings.HasPrefix(m.Path, "/SYSV") && m.End-m.Start == uint64(os.Getpagesize())
	}
	lasting := slices.DeleteFunc(slices.Clone(maps), isTrial)
	return threads > 1 || slices.ContainsFunc(marks, lasting.Mentions)
}
