package ranks

import (
	"time"

	"tutti/internal/debug/stacks"
	"tutti/internal/job"
)

// mournerInterval is the time between two looks at the ranks.
const mournerInterval = time.Second

// finalizeWatcher finds the ranks that are in MPI_Finalize after a peer has died. MPICH 4.0 and Intel MPI wait there for the
// dead by their own means, and tell the launcher nothing. So may Open MPI, on a communicator that spans jobs.
type finalizeWatcher struct {
	set *Set
	// reported holds the ranks that have been found, by the jobs that have lost one.
	reported map[job.ID]map[int]bool
	// everyJob means that a death concerns them all, and those to come.
	looking, everyJob bool
	// finder belongs to the look in progress.
	finder stacks.CallFinder
}

func newFinalizeWatcher(set *Set) finalizeWatcher {
	return finalizeWatcher{set: set, reported: map[job.ID]map[int]bool{}}
}

func (m *finalizeWatcher) watch(id job.ID) {
	if m.reported[id] == nil {
		m.reported[id] = map[int]bool{}
	}
	if !m.looking {
		m.looking = true
		m.lookLater()
	}
}

func (m *finalizeWatcher) watchAll() {
	m.everyJob = true
	for id := range m.set.jobs {
		m.watch(id)
	}
}

func (m *finalizeWatcher) lookLater() {
	time.AfterFunc(mournerInterval, func() { m.set.config.Host.Post(m.look) })
}

func (m *finalizeWatcher) look() {
	pids := map[job.Proc]int{}
	for _, r := range m.set.running() {
		if reported, bereaved := m.reported[r.proc.Job]; bereaved && !reported[r.proc.Rank] {
			pids[r.proc] = r.presentPID()
		}
	}
	m.looking = len(pids) > 0
	if !m.looking {
		return
	}

	go func() {
		defer m.lookLater()
		for rank, pid := range pids {
			if m.finder.HasCalled(pid) {
				m.set.config.Host.Post(func() { m.found(rank) })
			}
		}
	}()
}

func (m *finalizeWatcher) found(rank job.Proc) {
	if reported := m.reported[rank.Job]; reported != nil {
		reported[rank.Rank] = true
		m.set.Report(job.Event{Kind: job.Finalizing, Proc: rank})
	}
}
