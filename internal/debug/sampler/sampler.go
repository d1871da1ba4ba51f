// Package sampler watches the ranks of one node: their counters in /proc, and the stacks of their main threads.
//
// It reads their files, and so runs as a process of its own, which its Client can give up.
package sampler

import (
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/profile"
	"tutti/internal/debug/tracer"
	"tutti/internal/job"
	"tutti/internal/sys/reexec"
)

const (
	// Counters are read once in some rounds of samples, but not more often than each shortestWindow.
	roundsPerWindow = 4
	shortestWindow  = 250 * time.Millisecond
	// warmUp is the least time over which a Live is measured.
	warmUp = time.Second
)

// Target is a rank that runs.
type Target struct {
	profile.Seat
	PID int
	// Untraced, if set, is why its stack must not be sampled. It completes "since".
	Untraced string
}

// order is all that the Client wants. Each replaces the one before.
type order struct {
	Serial  uint64
	Node    profile.Node
	Targets []Target
	Stacks  bool
	// WantsLive and Paused are each answered. Finish is answered with two digests, of which the second has lines.
	WantsLive, Paused, Finish bool
}

type answer struct {
	Serial uint64
	Live   []RankLive
	Digest *profile.Digest
}

// RankLive is what one rank has done of late.
type RankLive struct {
	Proc job.Proc
	profile.Live
}

type sampler struct {
	began   time.Time
	order   order
	answers *json.Encoder
	// answered is the Serial of the last order that was.
	answered uint64
	// warmFrom is when the warm-up began, which it does again for the first stacks.
	warmFrom time.Time

	tally  *profile.Tally
	ranks  map[job.Proc]*rank
	stacks *stackReader
	busy   busyCounter
	pace   pace
	// busiest holds the places of the rank that has worked most, for each job that has ended.
	busiest map[job.Proc]places
	// windowBegan is when the counters were last read, and rounds counts those since.
	windowBegan time.Time
	rounds      int
	windows     int
}

// rank is a Target with what has been read of it.
type rank struct {
	Target
	counters counters
	program  program
	// mappings holds those of its processes, while none has an MPI library.
	mappings map[int]mapping
	places   places
	hasEnded bool
}

// Main serves a Client until that closes the orders.
func Main(orders io.Reader, answers io.Writer) error {
	relaxTimers()
	signal.Ignore() // Schedulers signal all of a job's processes.
	// Idle processors would spin for work, on the ranks' CPUs.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400)

	stopper := tracer.NewStopper()
	defer stopper.Close()
	s := &sampler{
		began: time.Now(), answers: json.NewEncoder(answers), ranks: map[job.Proc]*rank{},
		stacks: newStackReader(stopper), busiest: map[job.Proc]places{}, windowBegan: time.Now(),
	}

	// The work may hang in a file system, and then ends with this process.
	latest := make(chan order, 1)
	go s.run(latest)
	for decoder := json.NewDecoder(orders); ; {
		var next order
		err := decoder.Decode(&next)
		if err != nil {
			return nil
		}
		replace(latest, next)
	}
}

// relaxTimers executes this process again, since only a thread's creator can set its slack. Go's monitor would
// otherwise wake every 70 µs of a round, and double its cost.
func relaxTimers() {
	const slack = int(time.Millisecond)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	current, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil || current >= slack || current == 0 { // A real-time thread has none, and can get none.
		return
	}

	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) // Only the main thread has inherited that.
	err = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
	if err == nil {
		_ = unix.Exec(reexec.OwnPath, os.Args, os.Environ())
	}
}

// replace puts a value in a channel with room for one, whose only sender is the caller.
func replace[T any](latest chan T, value T) {
	select {
	case <-latest:
	default:
	}
	latest <- value
}

func (s *sampler) run(orders <-chan order) {
	s.obey(<-orders)
	next := s.pace.next(time.Now())
	for !s.order.Finish {
		s.answer()
		select {
		case o := <-orders:
			s.obey(o)
		case <-time.After(min(time.Until(next.at), 2*s.pace.interval())):
			s.round(next)
			next = s.pace.next(time.Now())
		}
	}
	s.finish()
}

func (s *sampler) obey(o order) {
	if s.warmFrom.IsZero() || o.Stacks && !s.order.Stacks {
		s.warmFrom = time.Now()
	}
	s.order = o
	if s.tally == nil {
		s.tally = profile.NewTally(o.Node)
	}

	for _, r := range s.ranks {
		r.hasEnded = true
	}
	running := map[job.ID]bool{}
	for _, target := range o.Targets {
		running[target.Proc.Job] = true
		s.follow(target)
	}
	for proc := range s.ranks {
		if !running[proc.Job] {
			s.end(proc.Job)
		}
	}
}

func (s *sampler) follow(target Target) {
	r := s.ranks[target.Proc]
	if r == nil {
		r = &rank{places: places{}}
		s.ranks[target.Proc] = r
		s.tally.Admit(target.Seat)
	}
	r.Target, r.hasEnded = target, false
}

func (s *sampler) end(id job.ID) {
	for proc, r := range s.ranks {
		if proc.Job == id && r.problem() != "" {
			s.tally.Miss(proc, r.problem())
		}
	}

	busiest, found := s.tally.End(id)
	if found {
		s.busiest[busiest] = s.ranks[busiest].places
	}

	for proc := range s.ranks {
		if proc.Job == id {
			delete(s.ranks, proc)
		}
	}
}

// problem is why most of its stacks could not be sampled, or "".
func (r *rank) problem() string {
	if r.Untraced != "" {
		return r.Untraced
	}
	return r.program.problem()
}

func (s *sampler) watched() (ranks []*rank) {
	for _, r := range s.ranks {
		if !r.hasEnded && !r.Elsewhere {
			ranks = append(ranks, r)
		}
	}
	return ranks
}

func (s *sampler) round(when slot) {
	ranks := s.watched()
	s.rounds++
	// A first question is not kept waiting by a slow pace.
	isDue := s.rounds >= roundsPerWindow || s.owesLive() && !s.isWarm()
	if isDue && time.Since(s.windowBegan) >= shortestWindow || s.windows == 0 {
		s.closeWindow(ranks)
	}

	if s.order.Paused || !s.order.Stacks {
		return
	}

	for _, r := range ranks {
		if !r.program.mapped.hasMPI && time.Since(s.began) < warmUp { // The start of a short job is a large part of it.
			s.stacks.choose(r, processesOf(r.PID))
		}
	}
	at := time.Since(s.began).Seconds()
	s.stacks.sample(ranks, func(r *rank, sample profile.Sample) {
		sample.At, sample.Seconds = at, when.stands.Seconds()
		s.tally.AddSample(r.Proc, sample)
		r.places.add(r.program.place, sample)
	})
}

func (s *sampler) closeWindow(ranks []*rank) {
	now := time.Now()
	w := profile.Window{At: now.Sub(s.began).Seconds(), Seconds: now.Sub(s.windowBegan).Seconds()}
	w.BusyCPUs = s.busy.read()
	for _, r := range ranks {
		processes := processesOf(r.PID)
		if s.order.Stacks {
			s.stacks.choose(r, processes)
		}
		usage, known := r.counters.read(processes, r.program.PID)
		if known {
			usage.Proc = r.Proc
			w.Ranks = append(w.Ranks, usage)
		}
	}

	if s.windows > 0 { // The first only finds where the counters stand.
		s.tally.AddWindow(w)
	}
	s.pace.measure(s.rounds, s.stacks.usesTracers)
	s.windowBegan, s.rounds, s.windows = now, 0, s.windows+1
}

func (s *sampler) owesLive() bool { return s.order.WantsLive && s.answered != s.order.Serial }

func (s *sampler) isWarm() bool { return s.windows > 1 && s.windowBegan.Sub(s.warmFrom) >= warmUp }

func (s *sampler) answer() {
	isDue := s.order.Paused || s.order.WantsLive && s.isWarm()
	if !isDue || s.answered == s.order.Serial {
		return
	}

	reply := answer{Serial: s.order.Serial}
	for _, r := range s.watched() {
		live, known := s.tally.Live(r.Proc)
		if known {
			reply.Live = append(reply.Live, RankLive{r.Proc, live})
		}
	}
	s.answered = reply.Serial
	_ = s.answers.Encode(reply)
}

// finish answers before it reads any debug information, which may take too long.
func (s *sampler) finish() {
	s.obey(order{Serial: s.order.Serial})
	digest := s.tally.Digest()
	for _, withLines := range []bool{false, true} {
		for _, balance := range digest.Jobs {
			work := &balance.Busiest
			work.Place, work.PlaceShare = s.busiest[work.Proc].hottest(&s.stacks.names, withLines)
		}
		_ = s.answers.Encode(answer{Serial: s.order.Serial, Digest: digest})
	}
}
