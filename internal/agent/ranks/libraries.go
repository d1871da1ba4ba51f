package ranks

import (
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// identifyDelay keeps the search for ranks' libraries out of the start of a healthy job, and out of a short one.
const identifyDelay = 500 * time.Millisecond

// libraryDetector holds the ranks that have begun MPI_Init and whose libraries have yet to be reported. Ranks of different
// libraries wait there for ever, and behind a wrapper only the running process shows which it has.
type libraryDetector struct {
	set     *Set
	pending map[job.Proc]job.Protocol
	armed   bool
}

// follow takes a rank's step. Only its first connection counts, and only while it lasts: a later one may be that of
// the next program in a script.
func (s *libraryDetector) follow(event job.Event) {
	j := s.set.jobs[event.Proc.Job]
	if j == nil || event.Kind == job.Started || event.Kind == job.Inherited || j.Layout.Size() == 1 {
		return
	}
	delete(s.pending, event.Proc)
	if event.Kind != job.Joined || j.hasJoined[event.Proc.Rank] {
		return
	}

	j.hasJoined[event.Proc.Rank] = true
	j.singletons.joined(event.Proc.Rank)
	if event.Protocol != job.PMIx {
		j.joinedByPMI++
	}
	s.pending[event.Proc] = event.Protocol
	if !s.armed {
		s.armed = true
		time.AfterFunc(identifyDelay, func() { s.set.config.Host.Post(s.identify) })
	}
}

func (s *libraryDetector) identify() {
	s.armed = false
	pids := map[job.Proc]int{}
	for _, r := range s.set.running() {
		if _, pending := s.pending[r.proc]; pending {
			pids[r.proc] = r.presentPID()
		}
	}
	if len(pids) == 0 {
		return
	}

	go func() {
		family := proc.ReadFamily()
		for rank, pid := range pids {
			build := loadedBy(pid, family)
			s.set.config.Host.Post(func() { s.identified(rank, build) })
		}
	}()
}

func (s *libraryDetector) identified(rank job.Proc, build job.MPIBuild) {
	if protocol, pending := s.pending[rank]; pending {
		s.set.Report(job.Event{Kind: job.Identified, Proc: rank, Build: new(mpilib.Speaker(build, protocol))})
	}
}

// loadedBy returns the MPI library of a process, or of the first below it that has one.
func loadedBy(pid int, family proc.Family) job.MPIBuild {
	for _, member := range append([]proc.Info{{PID: pid}}, family.Below(pid)...) {
		program := mpilib.Loaded(proc.ReadMaps(member.PID))
		if program.Library != mpilib.Unknown {
			return program.Build()
		}
	}
	return job.MPIBuild{}
}
