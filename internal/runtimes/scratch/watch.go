package scratch

import (
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

const (
	// The pause after a look grows between these, while files that are no segments keep coming.
	minPause, maxPause = time.Millisecond, time.Second
	// restFactor keeps a job that makes segments all the time from taking a whole CPU for the looks.
	restFactor = 3
	// A segment that no rank held is looked at again for a while, since its maker may have closed it for a moment.
	doubtTime, doubtInterval = 2 * time.Second, 200 * time.Millisecond
)

// Segments finds out which files in /dev/shm are a launch's. Some libraries name theirs after the job. The others'
// names are random, so each is looked at as it appears, to see whether one of the launch's processes holds it.
type Segments struct {
	dir *Dir
	// wake brings the kernel's news of a file, and Follow's of a rank.
	wake       chan os.Signal
	begin, end sync.Once
	closed     chan struct{}
	watching   sync.WaitGroup

	mu    sync.Mutex
	known record
	ranks map[job.Proc]int
	// inMPI holds the ranks that have begun MPI_Init and have not finalized, even if they have ended.
	inMPI map[job.Proc]bool
	// recount means that one of those has ended since the last look.
	recount bool
	// variables tell the launch's processes that are not below its ranks.
	variables job.Env

	// These belong to the look in progress.
	verdicts map[fileID]verdict
	written  observation
	// lost is how many ranks of inMPI had no living program when they were last counted.
	lost int
}

// verdict is what the looks at one segment have shown.
type verdict struct {
	own   bool
	first time.Time
}

// Segments returns the directory's watch, which begins with the first Claim. Its Close must come before Remove.
func (d *Dir) Segments() *Segments {
	return &Segments{
		dir: d, wake: make(chan os.Signal, 1), closed: make(chan struct{}),
		ranks: map[job.Proc]int{}, inMPI: map[job.Proc]bool{},
		known: record{observation: observation{Keeper: os.Getppid()}, marks: map[string]bool{}},
	}
}

// Claim takes names of segments, and fields of such names, that will be the launch's. It writes a file.
func (s *Segments) Claim(marks ...string) {
	s.dir.appendMarks(marks)
	s.mu.Lock()
	for _, mark := range marks {
		s.known.marks[mark] = true
	}
	s.mu.Unlock()

	s.begin.Do(func() { s.watching.Go(s.watch) })
}

// AlsoSearch counts any process that has one of some variables as the launch's.
func (s *Segments) AlsoSearch(variables job.Env) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.variables = s.variables.With(variables)
}

// Follow takes a step in a rank's life. It never blocks.
func (s *Segments) Follow(event job.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event.Kind {
	case job.Started, job.Inherited:
		s.ranks[event.Proc] = event.PID
	case job.Finalized:
		delete(s.inMPI, event.Proc)
	case job.Joined:
		s.inMPI[event.Proc] = true
		if !s.known.Joined {
			s.known.Joined = true
			s.nudge()
		}
	case job.Exited:
		delete(s.ranks, event.Proc)
		if event.Signal != 0 || event.Code != 0 {
			s.known.died = time.Now()
		}
		if s.inMPI[event.Proc] {
			s.recount = true
			s.nudge()
		}
	}
}

func (s *Segments) nudge() {
	select {
	case s.wake <- syscall.SIGIO:
	default:
	}
}

// Close takes a last look, when the launch's processes have ended.
func (s *Segments) Close() {
	s.end.Do(func() { close(s.closed) })
	s.watching.Wait()
}

// watch uses dnotify, because closing an inotify descriptor would add several milliseconds to every launch.
func (s *Segments) watch() {
	const created = 0x4 // This is DN_CREATE.
	shared, err := os.Open(s.dir.area.Shared)
	if err != nil {
		return
	}
	defer shared.Close()
	signal.Notify(s.wake, syscall.SIGIO)
	defer signal.Stop(s.wake)
	defer s.look()

	for pause := minPause; ; {
		_, deaf := unix.FcntlInt(shared.Fd(), unix.F_NOTIFY, created)
		began := time.Now()
		inDoubt := s.look()
		var again <-chan time.Time
		if inDoubt || deaf != nil {
			again, pause = time.After(doubtInterval), min(minPause+restFactor*time.Since(began), maxPause)
		}

		select {
		case <-time.After(pause):
		case <-s.closed:
			return
		}
		pause = min(2*pause, maxPause)
		if len(s.wake) == 0 {
			pause = minPause
		}

		select {
		case <-s.wake:
		case <-again:
		case <-s.closed:
			return
		}
	}
}

// look records whose each segment is. It reports whether there were any of which that was not yet certain.
func (s *Segments) look() (inDoubt bool) {
	verdicts := map[fileID]verdict{}
	var doubtful []segment
	for _, found := range s.unmarked() {
		v, seen := s.verdicts[found.id]
		if seen {
			verdicts[found.id] = v
		}
		if !seen || !v.own && time.Since(v.first) < doubtTime {
			doubtful = append(doubtful, found)
		}
	}
	if len(doubtful) > 0 {
		s.judge(doubtful, verdicts)
	}

	if s.takeRecount() {
		s.noteLostPrograms()
	}

	s.verdicts = verdicts
	s.record()
	return len(doubtful) > 0
}

// unmarked lists the segments whose names do not show them to be the launch's.
func (s *Segments) unmarked() []segment {
	all := s.dir.segments()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(all, s.known.isMarked)
}

// judge leaves a new segment without a verdict while a rank is ending, since only its status will tell whether it was
// cut short in making one.
func (s *Segments) judge(doubtful []segment, verdicts map[fileID]verdict) {
	s.mu.Lock()
	ranks, variables := slices.Collect(maps.Values(s.ranks)), s.variables
	s.mu.Unlock()

	held := heldBelow(slices.Concat(ranks, proc.Children(os.Getpid()), startedWith(variables)), doubtful)
	isUnexplained := func(found segment) bool {
		_, seen := verdicts[found.id]
		return !seen && !held[found.id]
	}
	if slices.ContainsFunc(doubtful, isUnexplained) {
		s.noteLostPrograms()
	}
	ending := len(held) < len(doubtful) && slices.ContainsFunc(ranks, isEnding)

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, found := range doubtful {
		_, seen := verdicts[found.id]
		switch {
		case held[found.id], !seen && s.known.diedMaking(found):
			verdicts[found.id] = verdict{own: true}
		case !seen && !ending:
			verdicts[found.id] = verdict{first: time.Now()}
		}
	}
}

func (s *Segments) takeRecount() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.recount
	s.recount = false
	return due
}

// noteLostPrograms finds the deaths of which no rank's exit tells in time: a wrapper can outlive its program, and a
// program its wrapper.
func (s *Segments) noteLostPrograms() {
	s.mu.Lock()
	ranks, inMPI, variables := maps.Clone(s.ranks), maps.Clone(s.inMPI), s.variables
	s.mu.Unlock()
	if len(inMPI) == 0 {
		return
	}

	lost := 0
	for rank := range inMPI {
		if len(programsBelow(ranks[rank])) == 0 {
			lost++
		}
	}
	if lost > 0 {
		lost = max(0, lost-programsBeside(slices.Collect(maps.Values(ranks)), variables))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if lost > s.lost {
		s.known.died = time.Now()
	}
	s.lost = lost
}

func isEnding(pid int) bool {
	info, found := proc.Inspect(pid)
	return !found || info.Dying || info.Zombie
}

// record writes the verdicts, if they have changed.
func (s *Segments) record() {
	s.mu.Lock()
	seen := observation{Keeper: s.known.Keeper, Joined: s.known.Joined}
	s.mu.Unlock()

	for id, v := range s.verdicts {
		if v.own {
			seen.Own = append(seen.Own, id.inode)
		} else {
			seen.Others = append(seen.Others, id.inode)
		}
	}
	slices.Sort(seen.Own)
	slices.Sort(seen.Others)

	before := s.written
	sameFiles := slices.Equal(seen.Own, before.Own) && slices.Equal(seen.Others, before.Others)
	if seen.Joined != before.Joined || !sameFiles {
		s.dir.writeObservation(seen)
		s.written = seen
	}
}
