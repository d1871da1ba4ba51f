package singleton

import (
	"fmt"
	"os"
	"slices"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// Use is the MPI of a process. It holds for as long as the address space keeps its size.
type Use struct {
	// Library is Unknown if the process has none.
	Library mpilib.Library
	// static means that the library is linked into the executable.
	static bool

	maps proc.Maps
	// variables are those of a shared library.
	variables []pages
	// state is that of a static one, in an executable that is mapped at base.
	state mpilib.Variable
	base  uint64
}

// UseOf finds the MPI of a process, whether shared or static. One that only a preloaded tool has brought in, as a
// profiler does for every command, counts once it is at work.
func UseOf(pid int) Use {
	maps := proc.ReadMaps(pid)
	use := sharedUse(pid, maps)
	switch {
	case use.Library == mpilib.Unknown:
		return staticUse(pid, maps)
	case mayBePreloaded(pid) && !use.IsAtWork(pid):
		return Use{}
	}
	return use
}

func mayBePreloaded(pid int) bool {
	found, _ := proc.Environ(pid)
	env := job.Env(found)
	executable := fmt.Sprintf("/proc/%d/exe", pid)
	return env.Get("LD_PRELOAD") != "" && mpilib.Inspect(executable, env).Library == mpilib.Unknown
}

func sharedUse(pid int, maps proc.Maps) Use {
	if !maps.Mentions("/libmpi") && !maps.Mentions("/libpals") {
		return Use{}
	}
	program := mpilib.Loaded(maps)
	return Use{Library: program.Library, maps: maps, variables: variablesOf(pid, maps, program.MPI)}
}

func staticUse(pid int, maps proc.Maps) Use {
	found := mpilib.StaticIn(pid)
	if found.Library == mpilib.Unknown {
		return Use{}
	}

	use := Use{Library: found.Library, static: true, maps: maps}
	executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	base, mapped := baseOf(maps, executable)
	if mapped {
		use.state, use.base = found.State, base
	}
	return use
}

// Lacks is mpilib.Lacks, but allows for an MPICH or a relative that speaks PMIx. Intel's loads libpmix only late.
func (u Use) Lacks(env job.Env) string {
	maySpeakPMIx := u.maps.Mentions("/libpmix.") || env.Get("I_MPI_PMI") == "pmix"
	if !u.Library.IsOpenMPI() && maySpeakPMIx && env.Has("PMIX_NAMESPACE") {
		return ""
	}
	return mpilib.Lacks(u.Library, env)
}

// HasBegun reports whether the process has called MPI_Init. Where that is not sure, it goes by what libraries then do.
func (u Use) HasBegun(process proc.Info) (begun, sure bool) {
	if u.static {
		begun, sure = isSet(process.PID, u.base+u.state.Distance, u.state.Size)
		// An executable without symbols has said too little of itself for its threads to count.
		return begun || !sure && mpilib.HasBegun(u.maps, 1), sure
	}

	pages, sure := touched(process.PID, u.variables)
	if sure {
		return pages >= begunPages, true
	}
	return mpilib.HasBegun(u.maps, process.Threads), false
}

// IsAtWork is HasBegun for a process that would be waited for without limit. Its threads are then no sign, since any
// library may start some.
func (u Use) IsAtWork(pid int) bool {
	begun, _ := u.HasBegun(proc.Info{PID: pid, Threads: 1})
	return begun
}

// isSet reports whether some memory of a process holds anything but zeros.
func isSet(pid int, address, size uint64) (set, known bool) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return false, false
	}
	defer memory.Close()

	value := make([]byte, min(size, pageSize))
	_, err = memory.ReadAt(value, int64(address))
	set = slices.ContainsFunc(value, func(b byte) bool { return b != 0 })
	return set, err == nil && size > 0
}

func (u Use) String() string {
	if u.static {
		return "a statically linked MPI"
	}
	return u.Library.String()
}
