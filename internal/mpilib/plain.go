package mpilib

import (
	"debug/elf"
	"slices"

	"tutti/internal/job"
)

// IsPlain reports whether an executable, such as hostname, has no way to become an MPI rank through PMIx or to leave a process
// behind. It links only the C library, does not list its variables, and cannot open a socket, load a library, start a
// process or undo its tie to its parent.
func IsPlain(path string, env job.Env) bool {
	if env.Get("LD_PRELOAD") != "" || slices.ContainsFunc(readObject(path).needed, func(name string) bool { return !isRuntime(name) }) {
		return false
	}
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols()
	leadsOn := job.Names("socket", "connect", "syscall", "dlopen", "dlmopen", "exec*", "fexecve", "posix_spawn*", "system", "popen", "wordexp",
		"fork*", "__fork", "_Fork", "vfork", "clone", "daemon", "pidfd_spawn*", "pthread_create", "environ", "__environ",
		"prctl", "setuid", "seteuid", "setreuid", "setresuid", "setfsuid", "setgid", "setegid", "setregid", "setresgid", "setfsgid")
	// A program that does not start in the C library, as Go's do not, makes its own system calls.
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "__libc_start_main" }) &&
		!slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return leadsOn(s.Name) })
}
