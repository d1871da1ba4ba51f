// Package ranks is the processes of the jobs on one node: starting them, serving their PMI, signalling them and
// seeing them end. It knows no link.
//
// A Set belongs to its host's loop and never blocks it. Its goroutines hand their results back through Post.
package ranks

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"tutti/internal/agent/node"
	"tutti/internal/agent/tasks"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/signals"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/input"
	"tutti/internal/tree/wire"
)

// Host is the agent. All but Post are called on its loop.
type Host interface {
	// Post runs a function on the loop.
	Post(func())
	Report(job.Event)
	// Fault is a job that could not start, or with 0 a failure of the whole launch.
	Fault(job.ID, error)
	// Pump takes over a rank's stdout or stderr.
	Pump(rank job.Proc, pid int, stream job.Stream, file *os.File, listener Listener)
	Crashed(diagnosis.Crash)
	Warn(string)
	// Feed takes over the pipes to a job's readers of stdin, once all its local ranks have started.
	Feed(launch *wire.Launch, readers []input.Reader)
	Contribute(part exchange.Fence, done func(exchange.Fence))
	Request(request exchange.Request, reply func(exchange.Answer))
}

// Listener sees a stream on its way. It is called off the loop, and End may take a few seconds.
type Listener interface {
	Hear(data []byte)
	End()
}

// Config is what a Set works with.
type Config struct {
	Host  Host
	Node  *node.Node
	Table *proc.Table
	// Tasks run the first job's ranks, if there are any.
	Tasks tasks.Tasks
	// Inherited is the descriptors that ranks get between stderr and their PMI socket.
	Inherited []uintptr
	Step      node.Step
	// Busy counts the goroutines that must end before the node is cleaned up.
	Busy *sync.WaitGroup
	// Stopping is closed by the host once the launcher has begun to stop the job.
	Stopping <-chan struct{}
	// Proven, if set, returns when a signal has reached the ranks by itself, or zero. It may block until the delivery is
	// due.
	Proven func(signals.Delivery) time.Time
}

// Set is the jobs of one node.
type Set struct {
	config Config
	jobs   map[job.ID]*Job
	// latest is closed once libpmix knows all jobs so far.
	latest          <-chan struct{}
	signaller       *signaller
	libraryDetector libraryDetector
	finalizeWatcher finalizeWatcher
	backtraceCache  backtraceCache
	views           viewGate
	// stopSignal is the last signal with which the launcher stopped the job.
	stopSignal syscall.Signal
	suspended  bool
	signals    signals.Node
	// recent holds signals for the ranks that run, but of which the loop has yet to hear.
	recent []delivery
}

// NewSet returns one with no job.
func NewSet(config Config) *Set {
	s := &Set{config: config, jobs: map[job.ID]*Job{}, signaller: newSignaller()}
	s.libraryDetector = libraryDetector{set: s, pending: map[job.Proc]job.Protocol{}}
	s.finalizeWatcher = newFinalizeWatcher(s)
	return s
}

// Launch starts this node's part of a job.
func (s *Set) Launch(launch *wire.Launch) {
	here, err := launch.PlanOf(s.config.Node.Setup.Node)
	if err != nil {
		s.config.Host.Fault(0, err)
	}
	here.Oversubscribed = here.Oversubscribed || s.config.Node.Crowds(len(here.Seats))
	j := newJob(s, launch, here)
	s.jobs[launch.Job] = j
	if s.finalizeWatcher.everyJob {
		s.finalizeWatcher.watch(launch.Job)
	}
	turn := turn{begins: s.latest, ends: make(chan struct{})}
	s.latest = turn.ends

	s.config.Busy.Go(func() {
		starter{s.config, j, turn}.startAll()
		close(j.registered)
		s.config.Host.Post(func() { s.config.Host.Feed(launch, j.readers) })
	})
}

// Job returns one that has not been forgotten, or nil.
func (s *Set) Job(id job.ID) *Job { return s.jobs[id] }

// Forget frees what is kept of a job that has ended everywhere.
func (s *Set) Forget(id job.ID) {
	j := s.jobs[id]
	if j == nil {
		return
	}
	delete(s.jobs, id)
	delete(s.finalizeWatcher.reported, id)
	for _, port := range j.ports {
		port.close()
	}
	for _, tie := range j.ties {
		tie.Release()
	}

	s.config.Busy.Go(func() {
		j.singletons.end()
		<-j.registered
		j.announcing.Wait()
		if server := s.config.Node.PMIx(); server != nil {
			server.Forget(id)
		}
	})
}

// LastLook returns a function that ends the watch for ranks that run alone, and reports what it has found. That
// function blocks, and is to be called once the processes that ranks have left are gone.
func (s *Set) LastLook() func() {
	jobs := slices.Collect(maps.Values(s.jobs))
	return func() {
		for _, j := range jobs {
			j.singletons.end()
		}
	}
}

// Report passes on a step in a rank's life.
func (s *Set) Report(event job.Event) {
	s.config.Node.Segments.Follow(event)
	s.config.Host.Report(event)
	s.libraryDetector.follow(event)
	s.followView(event)
}

// Drop has PMI's barriers go on without the dead, or tells the ranks of a tolerant launch.
func (s *Set) Drop(dead []job.Proc) {
	for _, proc := range dead {
		switch j := s.jobs[proc.Job]; {
		case j == nil:
		case s.config.Node.Setup.Settings.Tolerant:
			s.announce(j, proc)
			s.finalizeWatcher.watchAll()
		default:
			j.drop(proc.Rank)
			s.finalizeWatcher.watch(proc.Job)
		}
	}
}

func (s *Set) announce(j *Job, dead job.Proc) {
	j.announcing.Go(func() {
		<-j.registered
		if server := s.config.Node.PMIx(); server != nil {
			server.Announce(dead)
		}
	})
}

// Met notes that a fence has ended for some ranks.
func (s *Set) Met(fence exchange.Fence) {
	for _, member := range fence.Members {
		j := s.jobs[member.Job]
		if j == nil {
			continue
		}
		j.met = true

		watched := s.config.Node.Setup.Settings.Tolerant && !j.initialized && len(j.here.Seats) > 0
		if watched && mpilib.EndsInit(fence, j.Spec) {
			j.initialized = true
			s.config.Host.Report(job.Event{Kind: job.Initialized,
				Proc: job.Proc{Job: j.Job, Rank: j.here.Seats[0].Rank}})
		}
	}
}

func (s *Set) running() []*rank {
	var ranks []*rank
	for _, j := range s.jobs {
		ranks = append(ranks, j.ranks...)
	}
	return slices.DeleteFunc(ranks, func(r *rank) bool { return r == nil })
}

// Idle reports whether no rank runs.
func (s *Set) Idle() bool {
	for _, j := range s.jobs {
		if slices.ContainsFunc(j.ranks, func(r *rank) bool { return r != nil }) {
			return false
		}
	}
	return true
}

// Survey says where each running rank is, given the members of the fences that this node is in, to which it adds.
// It returns the ranks' pids in the same order.
func (s *Set) Survey(found *wire.Findings) (pids []int) {
	inFence := map[job.Proc]bool{}
	for _, member := range found.Members {
		inFence[member] = true
	}

	for _, r := range s.running() {
		all := job.Proc{Job: r.proc.Job, Rank: job.AllRanks}
		waits := inFence[r.proc] || inFence[all]
		if !waits && r.job.pmi.InBarrier(r.local) {
			waits = true
			found.Members = append(found.Members, all)
		}
		met := r.job.HasMet()
		found.Ranks = append(found.Ranks, wire.RankFindings{Proc: r.proc, Met: met, InFence: waits})
		pids = append(pids, r.presentPID())
	}
	return pids
}
