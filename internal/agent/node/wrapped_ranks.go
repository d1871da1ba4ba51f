package node

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// WrappedRanks looks at ranks behind wrappers, at the moment when they connect and wait for the answer. Some mixes of
// libraries crash right after that, before any later look could see them. Its zero value is ready.
type WrappedRanks struct {
	mu sync.Mutex
	// ranks holds those of the first job, and the spawned ones that have yet to connect.
	ranks map[job.Proc]wrappedRank
	// named holds the libraries that have been reported.
	named map[job.MPIBuild]bool
	// searchedInVain spares the other ranks of a statically linked program a search of all the node's processes.
	searchedInVain atomic.Bool
}

type wrappedRank struct {
	// pid waits for the rank's start.
	pid func() int
	env job.Env
	// program is the pid of the last MPI program that has connected as this rank, or 0.
	program int
}

// Expect comes before a rank's start, since it may connect before its pid is known. started takes the source of that
// pid, which gives 0 after a failure.
func (w *WrappedRanks) Expect(rank job.Proc, env job.Env) (started func(pid func() int)) {
	sources := make(chan func() int, 1)
	source := sync.OnceValue(func() func() int { return <-sources })

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ranks == nil {
		w.ranks, w.named = map[job.Proc]wrappedRank{}, map[job.MPIBuild]bool{}
	}

	w.ranks[rank] = wrappedRank{pid: func() int { return source()() }, env: env}
	return func(pid func() int) { sources <- pid }
}

// Correct fits tutti's settings to what the wrapper has made of a rank that has connected, and returns its library.
func (w *WrappedRanks) Correct(rank job.Proc) mpilib.Program {
	w.mu.Lock()
	expected, isWrapped := w.ranks[rank]
	if rank.Job != job.First {
		delete(w.ranks, rank)
	}
	w.mu.Unlock()
	if !isWrapped {
		return mpilib.Program{}
	}

	pid := loadedBelow(expected.pid())
	if pid == 0 && !w.searchedInVain.Load() {
		pid = proc.FindContained(expected.isProgram) // Podman's and Docker's programs are not below their ranks.
		w.searchedInVain.CompareAndSwap(false, pid == 0)
	}
	if pid == 0 {
		return mpilib.Program{}
	}

	if rank.Job == job.First {
		expected.program = pid
		w.mu.Lock()
		w.ranks[rank] = expected
		w.mu.Unlock()
	}
	return expected.correct(pid)
}

// ProgramOf takes a rank and its pid. It returns the pid of the MPI program that has connected for it.
func (w *WrappedRanks) ProgramOf(rank job.Proc, pid int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.ranks[rank].program, pid)
}

// identify corrects a rank that has connected to libpmix. It returns the library of one of the first job, unless that
// is unknown or has been named before.
func (w *WrappedRanks) identify(rank job.Proc) *job.MPIBuild {
	program := w.Correct(rank)
	if program.Library == mpilib.Unknown || rank.Job != job.First {
		return nil
	}
	build := mpilib.Speaker(program.Build(), job.PMIx)

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.named[build] {
		return nil
	}
	w.named[build] = true
	return &build
}

// isProgram reports whether a process has an MPI library, and the variables with which only this rank connects.
func (r wrappedRank) isProgram(pid int) bool {
	found, _ := proc.Environ(pid)
	shares := func(name string) bool { return slices.Contains(found, name+"="+r.env.Get(name)) && r.env.Has(name) }
	isOfRank := shares("PMI_PORT") || shares("PMIX_NAMESPACE") && shares("PMIX_RANK")
	return isOfRank && hasLibrary(pid)
}

// correct reports no error: where it cannot write, the library goes on as it would have.
func (r wrappedRank) correct(pid int) mpilib.Program {
	maps := proc.ReadMaps(pid)
	program := mpilib.Loaded(maps)
	found, _ := proc.Environ(pid)
	process := mpilib.Process{Library: program.Library, Env: found, Isolation: proc.IsolationOf(pid, r.pid())}

	for _, correction := range process.Corrections(r.env) {
		_ = proc.ReplaceEntry(pid, correction.Old, correction.New)
	}
	if process.NeedsCMAOff(r.env) {
		disableCMA(pid, maps)
	}
	return program
}

func disableCMA(pid int, maps proc.Maps) {
	memory, err := proc.OpenMemory(pid)
	if err != nil {
		return
	}
	defer memory.Close()
	mpilib.DisableCMA(memory, maps)
}

func hasLibrary(pid int) bool { return mpilib.Loaded(proc.ReadMaps(pid)).Library != mpilib.Unknown }

// loadedBelow returns a process if it has an MPI library, or else the nearest below it that has one, or 0.
func loadedBelow(pid int) int {
	const maxProcesses = 64
	queue := []int{pid}
	for i := 0; i < min(len(queue), maxProcesses); i++ {
		if hasLibrary(queue[i]) {
			return queue[i]
		}
		queue = append(queue, proc.Children(queue[i])...)
	}
	return 0
}
