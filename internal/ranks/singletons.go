package ranks

import (
	"slices"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/singleton"
)

// suspect is a rank whose MPI library is not known, and which may therefore run alone.
type suspect struct {
	rank     *rank
	observer singleton.Observer

	// mu is held during a look, so that the rank's exit is reported with all that was seen before it.
	mu       sync.Mutex
	evidence *job.Singleton
	// cleared means that it has ended.
	cleared bool
}

// clear ends the looks at a rank, and returns what they have found. It may block, and does nothing for nil.
func (s *suspect) clear() *job.Singleton {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleared = true
	return s.evidence
}

// singletonWatch looks at the suspects of one job in turn, for as long as there are any.
type singletonWatch struct {
	host Host

	mu       sync.Mutex
	suspects []*suspect
	running  bool
	// ranks holds the pids of all the job's ranks, and anyJoined means that one of them has joined.
	ranks     map[int]bool
	anyJoined bool

	// detached belongs to the watch's goroutine. It ignores a process once a rank has been blamed for it.
	detached singleton.Observer
}

func newSingletonWatch(host Host) *singletonWatch {
	detached := singleton.Observer{Ignored: map[int]bool{}}
	return &singletonWatch{host: host, ranks: map[int]bool{}, detached: detached}
}

func (w *singletonWatch) add(r *rank) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ranks[r.pid] = true
	if !r.recipe.Hidden {
		return
	}

	r.suspect = &suspect{rank: r}
	w.suspects = append(w.suspects, r.suspect)
	if !w.running {
		w.running = true
		go w.run()
	}
}

// joined takes a rank out of the watch, since what it starts from now on is its own business.
func (w *singletonWatch) joined(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.anyJoined = true
	w.suspects = slices.DeleteFunc(w.suspects, func(s *suspect) bool { return s.rank.proc.Rank == rank })
}

func (w *singletonWatch) ended(r *rank) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.suspects = slices.DeleteFunc(w.suspects, func(s *suspect) bool { return s == r.suspect })
}

// next returns the suspect whose turn it is, or nil, which ends the watch.
func (w *singletonWatch) next() *suspect {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.suspects) == 0 {
		w.running = false
		return nil
	}
	s := w.suspects[0]
	w.suspects = append(w.suspects[1:], s)
	return s
}

// run looks often at first. Later it takes about a hundredth of a core, which still catches an MPI_Init that lasts a
// few hundredths of a second.
func (w *singletonWatch) run() {
	const (
		soonest, usual, latest = time.Millisecond, 10 * time.Millisecond, time.Second
		pausePerCost           = 500 * time.Microsecond
	)
	began := time.Now()
	for s := w.next(); s != nil; s = w.next() {
		affordable := time.Duration(w.look(s)) * pausePerCost
		time.Sleep(max(min(time.Since(began)/32, max(affordable, usual), latest), soonest))
	}
}

// look returns its cost.
func (w *singletonWatch) look(s *suspect) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cleared || s.evidence != nil && s.evidence.Certain {
		return 0
	}

	r := s.rank
	s.observer.Cost, w.detached.Cost = 0, 0
	found, pid := s.observer.Look([]int{r.pid}, r.job.Name)
	if found == nil {
		found, pid = w.lookBeside(r)
	}
	if found != nil {
		found.Own, s.evidence = pid == r.pid, found
	}
	if found != nil && found.Certain {
		w.host.Post(func() { w.host.Report(job.Event{Kind: job.Alone, Proc: r.proc, Singleton: found}) })
	}
	return s.observer.Cost + w.detached.Cost
}

// lookBeside looks at the processes that have left their ranks, as Podman's containers do, and that the rank's parent
// has adopted. Nothing says whose they are, so they count only while no rank of the launch has joined here.
func (w *singletonWatch) lookBeside(r *rank) (*job.Singleton, int) {
	info, alive := proc.Inspect(r.pid)
	if !alive || r.proc.Job != job.First {
		return nil, 0
	}
	parent, _ := proc.Inspect(info.Parent)
	adopted := proc.Children(info.Parent)
	w.detached.Cost += parent.Threads

	w.mu.Lock()
	adopted = slices.DeleteFunc(adopted, func(pid int) bool { return w.anyJoined || w.ranks[pid] })
	w.mu.Unlock()

	found, pid := w.detached.Look(adopted, r.job.Name)
	if found == nil || !found.Certain {
		return nil, 0
	}
	w.detached.Ignored[pid] = true
	return found, pid
}
