package mpilib

import (
	"debug/elf"
	"slices"

	"tutti/internal/job"
)

// isPlain reports whether an executable that links only the C library, such as hostname, has no way to become an MPI
// rank through PMIx: it cannot open a socket, load a library or run another program, and does not list its variables.
func isPlain(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	leadsOn := job.Names("socket", "connect", "syscall", "dlopen", "dlmopen", "exec*", "fexecve", "posix_spawn*", "system", "popen", "wordexp",
		"fork", "vfork", "clone", "pthread_create", "environ", "__environ")
	// A program that does not start in the C library, as Go's do not, makes its own system calls.
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "__libc_start_main" }) &&
		!slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return leadsOn(s.Name) })
}
