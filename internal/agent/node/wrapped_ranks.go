package node

import (
	"sync"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// WrappedRanks looks at ranks behind wrappers, at the moment when they connect to libpmix and wait for its answer. Some
// mixes of libraries crash right after that, before any later look could see them. Its zero value is ready.
type WrappedRanks struct {
	mu sync.Mutex
	// ranks holds those of the first job.
	ranks map[job.Proc]wrappedRank
	// named holds the libraries that have been reported.
	named map[job.MPIBuild]bool
}

type wrappedRank struct {
	// pid waits for the rank's start.
	pid func() int
	env job.Env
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

	if rank.Job == job.First {
		w.ranks[rank] = wrappedRank{pid: func() int { return source()() }, env: env}
	}
	return func(pid func() int) { sources <- pid }
}

// identify returns the library of a rank that has connected, unless that is unknown or has been named before.
func (w *WrappedRanks) identify(rank job.Proc) *job.MPIBuild {
	w.mu.Lock()
	expected, isWrapped := w.ranks[rank]
	w.mu.Unlock()
	if !isWrapped {
		return nil
	}

	program, pid := loadedBelow(expected.pid())
	if program.Library == mpilib.Unknown {
		return nil
	}
	expected.correct(pid, program.Library)
	build := mpilib.Speaker(program.Build(), job.PMIx)

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.named[build] {
		return nil
	}
	w.named[build] = true
	return &build
}

// correct fits tutti's settings to what the wrapper has done. Where it cannot, the library fails as it would have.
func (r wrappedRank) correct(pid int, library mpilib.Library) {
	found, _ := proc.Environ(pid)
	process := mpilib.Process{Library: library, Env: found, OwnPIDs: proc.HasOwnPIDs(pid, r.pid())}
	for _, correction := range process.Corrections(r.env) {
		_ = proc.Relabel(pid, correction.Entry, correction.Letter)
	}
}

// loadedBelow returns the MPI library of a process, or of the nearest below it that has one, and that one's pid.
func loadedBelow(pid int) (mpilib.Program, int) {
	const maxProcesses = 64
	queue := []int{pid}
	for i := 0; i < min(len(queue), maxProcesses); i++ {
		program := mpilib.Loaded(proc.ReadMaps(queue[i]))
		if program.Library != mpilib.Unknown {
			return program, queue[i]
		}
		queue = append(queue, proc.Children(queue[i])...)
	}
	return mpilib.Program{}, 0
}
