package mpilib

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
)

// CallsSpawn reports whether the executable itself imports MPI_Comm_spawn or its relative, from C or Fortran. Its
// libraries do not count, since some wrap every function of MPI.
func (p Program) CallsSpawn() bool {
	file, err := elf.Open(p.Path)
	if err != nil {
		return false
	}
	defer file.Close()

	imports, _ := file.ImportedSymbols()
	return slices.ContainsFunc(imports, func(symbol elf.ImportedSymbol) bool {
		return strings.HasPrefix(strings.ToLower(symbol.Name), "mpi_comm_spawn")
	})
}

// behindCraysWrappers returns the library that Cray's compiler wrappers link, if a folder has those. They take it from
// the module's variable. Every Linux has a cc, so it is their ftn that tells them.
func behindCraysWrappers(dir string, env job.Env) string {
	prefix := env.Get("CRAY_MPICH_DIR")
	if !filepath.IsAbs(prefix) || existing(filepath.Join(dir, "cc")) == "" || existing(filepath.Join(dir, "ftn")) == "" {
		return ""
	}

	libraries, _ := filepath.Glob(filepath.Join(prefix, "lib", "libmpi_*.so.12"))
	for _, path := range libraries {
		if recognise(filepath.Base(path), path) == CrayMPICH {
			return beside(prefix, path)
		}
	}
	return ""
}

// craySymptoms have samples from public reports, since the library is not at hand.
func craySymptoms() []Symptom {
	return []Symptom{
		{
			Marks:  []string{"_pmi_pals_init", "failed"},
			Sample: "_pmi_pals_init:pals_init2() failed: 2",
			Cause:  "Cray MPICH could not read a launch file",
			Cure:   "add --pals behind a wrapper, and let a container see the folder in PALS_SPOOL_DIR",
		},
		{
			Marks:  []string{"inet_listen_socket_setup", "Address already in use"},
			Sample: "[PE_2]:inet_listen_socket_setup:bind() failed [fd=3, port=1371 err='Address already in use']",
			Cause:  "another process has taken a port that was free when tutti chose it for Cray MPICH",
			Cure:   "with --port-range, name ports that nothing else uses, outside net.ipv4.ip_local_port_range",
		},
	}
}
