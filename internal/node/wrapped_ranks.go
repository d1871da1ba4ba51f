package node

import (
	"fmt"
	"os"
	"sync"

	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
)

// WrappedRanks finds the libraries of ranks behind wrappers, at the moment when they connect to libpmix. Some mixes
// crash right after that, before any later look could see them. Its zero value is ready.
type WrappedRanks struct {
	mu sync.Mutex
	// pids holds a channel for each rank of the first job that has yet to connect.
	pids map[job.Proc]chan int
	// named holds the libraries that have been reported.
	named map[job.MPIBuild]bool
}

// Expect comes before a rank's start, since it may connect before its pid is known. started takes 0 after a failure.
func (w *WrappedRanks) Expect(rank job.Proc) (started func(pid int)) {
	pid := make(chan int, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pids == nil {
		w.pids, w.named = map[job.Proc]chan int{}, map[job.MPIBuild]bool{}
	}
	if rank.Job == job.First {
		w.pids[rank] = pid
	}
	return func(started int) { pid <- started }
}

// identify returns a rank's library at its first connection, unless that is unknown or has been named before.
func (w *WrappedRanks) identify(rank job.Proc) *job.MPIBuild {
	w.mu.Lock()
	pid, expected := w.pids[rank]
	delete(w.pids, rank)
	w.mu.Unlock()
	if !expected {
		return nil
	}

	program := loadedBelow(<-pid)
	if program.Library == mpilib.Unknown {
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

// loadedBelow returns the MPI library of a process, or of the nearest below it that has one.
func loadedBelow(pid int) mpilib.Program {
	const maxProcesses = 64
	queue := []int{pid}
	for i := 0; i < min(len(queue), maxProcesses); i++ {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", queue[i]))
		if program := mpilib.Loaded(string(maps)); program.Library != mpilib.Unknown {
			return program
		}
		queue = append(queue, proc.Children(queue[i])...)
	}
	return mpilib.Program{}
}
