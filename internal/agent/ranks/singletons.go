package ranks

import (
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/agent/singleton"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// suspect is a rank whose MPI library is not known, and which may therefore run alone.
type suspect struct {
	rank     *rank
	observer singleton.Observer

	// mu is held during a look, so that the rank's exit is reported with all that was seen before it.
	mu       sync.Mutex
	evidence *job.Singleton
	// outlived means that the rank's own process has ended well, so that the processes that it left are watched. A
	// spawned job that does not join has failed its spawn already.
	outlived bool
	cleared  bool
}

// singletonWatch looks at the suspects of one job in turn, for as long as there are any.
type singletonWatch struct {
	host Host
	lone bool

	mu       sync.Mutex
	suspects []*suspect
	running  bool
	// ranks holds the pids of all the job's ranks, and anyJoined means that one of them has joined.
	ranks     map[int]bool
	anyJoined bool

	// The rest belongs to the watch's goroutine, and outlasts it, since short ranks end and restart that often.
	began   time.Time
	allWork time.Duration
	// detached ignores a process once a rank has been blamed for it.
	detached singleton.Observer
}

func newSingletonWatch(host Host, jobSize int) *singletonWatch {
	lone := jobSize == 1
	detached := singleton.Observer{Ignored: map[int]bool{}, Lone: lone}
	return &singletonWatch{host: host, lone: lone, ranks: map[int]bool{}, detached: detached}
}

func (w *singletonWatch) add(r *rank) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ranks[r.pid] = true
	if !r.recipe.Hidden {
		return
	}

	if w.began.IsZero() {
		w.began = time.Now()
	}
	r.suspect = &suspect{rank: r, observer: singleton.Observer{Lone: w.lone}}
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

// exited returns what the looks at a rank have found. It may block.
func (w *singletonWatch) exited(r *rank, status syscall.WaitStatus) *job.Singleton {
	s := r.suspect
	if s == nil {
		return nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.outlived = status == 0 && s.evidence == nil && r.proc.Job == job.First && w.hasOrphans(r)
	if !s.outlived {
		w.clear(s)
	}
	return s.evidence
}

func (w *singletonWatch) remove(cleared *suspect) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.suspects = slices.DeleteFunc(w.suspects, func(s *suspect) bool { return s == cleared })
}

// end reports what is known of the processes that ranks have left, and stops the watch. It may block.
func (w *singletonWatch) end() {
	w.mu.Lock()
	suspects := w.suspects
	w.suspects = nil
	w.mu.Unlock()

	for _, s := range suspects {
		s.mu.Lock()
		if s.outlived && !s.cleared {
			w.lookAtOrphans(s)
		}
		s.cleared = true // A program that still runs may only have been too slow to join.
		s.mu.Unlock()
	}
}

// clear needs the suspect's lock. No exit is left to carry the evidence against a rank that has been outlived.
func (w *singletonWatch) clear(s *suspect) {
	if s.outlived && !s.cleared && s.evidence != nil {
		w.report(s.rank, s.evidence)
	}
	s.cleared = true
	w.remove(s)
}

func (w *singletonWatch) report(r *rank, found *job.Singleton) {
	w.host.Post(func() { w.host.Report(job.Event{Kind: job.Alone, Proc: r.proc, Singleton: found}) })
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

// run looks often at first, and after a probe of the hardware, since a program that runs alone may end soon after that.
// Over time it takes at most a hundredth of a core.
func (w *singletonWatch) run() {
	const (
		soonest, usual = 2 * time.Millisecond, 40 * time.Millisecond
		pausePerWork   = 100
		// alertTime is how long a probe quickens the looks, and spareWork what those may take beyond their share.
		alertTime, spareWork = 50 * time.Millisecond, 50 * time.Millisecond
	)
	runtime.LockOSThread() // Its work is measured by the thread's clock.
	defer runtime.UnlockOSThread()
	probes := singleton.ListenForProbes()
	defer probes.Close()

	var usualWork time.Duration
	var probedAt time.Time
	for s := w.next(); s != nil; s = w.next() {
		before := threadTime()
		w.look(s)
		work := threadTime() - before
		usualWork += (work - usualWork) / 8
		w.allWork += work

		pause := max(min(time.Since(w.began)/16, max(usual, pausePerWork*usualWork)), soonest)
		switch {
		case w.allWork > time.Since(w.began)/pausePerWork+spareWork:
			time.Sleep(pause)
		case time.Since(probedAt) < alertTime:
			time.Sleep(soonest)
		case probes.Await(pause):
			probedAt = time.Now()
		}
	}
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // Every Linux has that clock.
	return time.Duration(used.Nano())
}

func (w *singletonWatch) look(s *suspect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.cleared:
	case s.outlived:
		w.lookAtOrphans(s)
	case s.evidence == nil || !s.evidence.Certain:
		w.lookAtRank(s)
	}
}

func (w *singletonWatch) lookAtRank(s *suspect) {
	r := s.rank
	present := r.presentPID()
	roots := []int{present}
	// A rank lasts beyond its process while it is not known whether that has left an heir.
	if syscall.Kill(present, 0) != nil {
		roots = w.orphansOf(r)
	}

	found, pid := s.observer.Look(roots, r.job.Name)
	if found == nil {
		found, pid = w.lookBeside(r)
	}
	if found == nil {
		return
	}

	found.Own = pid == present
	s.evidence = found
	if found.Certain {
		w.report(r, found)
	}
}

func (w *singletonWatch) lookAtOrphans(s *suspect) {
	found, _ := s.observer.Look(w.orphansOf(s.rank), s.rank.job.Name)
	if found != nil {
		s.evidence = found
	}
	if found != nil && found.Certain || !w.hasOrphans(s.rank) {
		w.clear(s)
	}
}

// hasOrphans also asks the process group, since the list of children can miss one that is being adopted.
func (w *singletonWatch) hasOrphans(r *rank) bool {
	return syscall.Kill(-r.pid, 0) == nil || len(w.orphansOf(r)) > 0
}

// orphansOf lists the adopted processes of a rank's group. Those of no rank's group count as in lookBeside.
func (w *singletonWatch) orphansOf(r *rank) (orphans []int) {
	for _, pid := range proc.AdoptedBy(r.adopter()) {
		group, err := syscall.Getpgid(pid)
		if err == nil && (group == r.pid || w.mayBeAnyones(pid, group)) {
			orphans = append(orphans, pid)
		}
	}
	return orphans
}

func (w *singletonWatch) mayBeAnyones(pid, group int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.anyJoined && !w.ranks[pid] && !w.ranks[group]
}

// lookBeside looks at the processes that have left their ranks, as Podman's containers do, and that the rank's parent
// has adopted. Nothing says whose they are, so they count only while no rank of the launch has joined here.
func (w *singletonWatch) lookBeside(r *rank) (*job.Singleton, int) {
	if r.proc.Job != job.First {
		return nil, 0
	}
	adopted := proc.AdoptedBy(r.adopter())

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
