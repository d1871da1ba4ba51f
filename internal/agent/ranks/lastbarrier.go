package ranks

import (
	"slices"
	"time"

	"tutti/internal/debug/stacks"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// barrierPause is the time between two looks. While a job works, a look reads the stack of one rank.
const barrierPause = 500 * time.Millisecond

// barrierWatch ends the deadlock that mpilib.IgnoresPeersInLastBarrier describes. It releases a rank only when that
// has left a peer's bytes unread, and so changes nothing for a job that would have ended.
type barrierWatch struct {
	// looking means that a look is due or in progress. finder belongs to that look.
	looking bool
	finder  stacks.CallFinder
	// sawAll means that the last look found all ranks in MPI_Finalize. By the next, each has begun to close.
	sawAll bool
}

// barrierLook is what one look needs of the loop's state.
type barrierLook struct {
	// outside holds the programs that are in no barrier, and releasable those that may leave theirs, by local rank.
	outside    []int
	releasable map[int]int
}

// watchLastBarrier is called at each barrier, since a script may run several programs.
func (j *Job) watchLastBarrier() {
	j.lastBarrier.sawAll = false
	if !j.lastBarrier.looking && j.Layout.Size() > 1 {
		j.lookAtBarrierLater()
	}
}

func (j *Job) lookAtBarrierLater() {
	j.lastBarrier.looking = true
	time.AfterFunc(barrierPause, func() { j.set.config.Host.Post(j.lookAtBarrier) })
}

func (j *Job) lookAtBarrier() {
	w, host := &j.lastBarrier, j.set.config.Host
	look, anyProgram := barrierLook{releasable: map[int]int{}}, 0
	for local, r := range j.ranks {
		if r == nil {
			continue
		}

		anyProgram = j.set.config.Node.Wrapped.ProgramOf(r.proc, r.presentPID())
		switch {
		case j.pmi.MayRelease(local):
			look.releasable[local] = anyProgram
		case !j.pmi.InBarrier(local):
			look.outside = append(look.outside, anyProgram)
		}
	}

	go func() {
		if !mpilib.IgnoresPeersInLastBarrier(proc.ReadMaps(anyProgram)) {
			host.Post(func() { w.looking = false })
			return
		}

		allFinalize, deaf := look.take(&w.finder)
		host.Post(func() { j.sawAtBarrier(allFinalize, deaf) })
	}()
}

// take runs off the loop. deaf holds the local ranks that a peer waits for.
func (l barrierLook) take(finder *stacks.CallFinder) (allFinalize bool, deaf []int) {
	for local, pid := range l.releasable {
		if proc.HasUnreadTCP(pid) && finder.HasCalled(pid) {
			deaf = append(deaf, local)
		}
	}

	works := func(pid int) bool { return !finder.HasCalled(pid) }
	return len(l.outside) > 0 && !slices.ContainsFunc(l.outside, works), deaf
}

func (j *Job) sawAtBarrier(allFinalize bool, deaf []int) {
	if allFinalize && j.lastBarrier.sawAll {
		j.apply(nil, j.pmi.AllFinalize())
	}
	j.lastBarrier.sawAll = allFinalize

	for _, local := range deaf {
		j.apply(nil, j.pmi.ReleaseEarly(local))
	}
	j.lookAtBarrierLater()
}
