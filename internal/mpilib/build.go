package mpilib

import (
	"cmp"
	"path/filepath"
	"strings"

	"tutti/internal/job"
)

// Build describes a program's library well enough to tell whether its ranks can meet another's. It is zero if unknown.
func (p Program) Build() job.MPIBuild {
	if p.Library == Unknown {
		return job.MPIBuild{}
	}
	build := job.MPIBuild{Name: p.Library.String(), Kind: p.Library.String()}
	if p.MPI != "" {
		build.File = realPath(p.MPI)
	}
	if strings.Contains(filepath.Base(build.File), ".so.0") { // MVAPICH 3 and later
		build.Kind += " of ABI 0"
	}
	return build
}

// Loaded finds the MPI library in the text of /proc/PID/maps, which shows it also behind a wrapper or an interpreter.
func Loaded(maps string) Program {
	for line := range strings.Lines(maps) {
		start := strings.IndexByte(line, '/')
		if start < 0 {
			continue
		}
		path := strings.TrimSuffix(strings.TrimSuffix(line[start:], "\n"), " (deleted)")
		stem, version, _ := strings.Cut(filepath.Base(path), ".so.")
		major, _, _ := strings.Cut(version, ".")
		if library := recognise(stem+".so."+major, path); library != Unknown {
			return Program{Library: library, MPI: path}
		}
	}
	return Program{}
}

// Speaker stands for a library that is known only by its protocol, such as one that is linked statically.
func Speaker(build job.MPIBuild, protocol job.Protocol) job.MPIBuild {
	build.Name = cmp.Or(build.Name, "a library that speaks "+string(protocol))
	build.Protocol = protocol
	return build
}
