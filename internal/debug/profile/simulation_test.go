package profile

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// habit is how a simulated rank spends its time.
type habit struct {
	// computing and transferring are shares of its CPU time. The rest is in MPI.
	computing, transferring float64
	// pace is the share of its CPU that other processes leave it.
	pace    float64
	threads int
	// memory gives its bytes at a share of the run.
	memory func(float64) float64
}

// simulation is a job whose ranks each have a CPU.
type simulation struct {
	nodes, perNode int
	// Each round has one sample of each rank, and every fourth ends a window.
	rounds   int
	interval float64
	// cores are allocated on each node.
	cores    int
	recorded bool
	seed     uint64
	// change makes a rank differ from one that computes for 60% of the time.
	change func(rank int, h *habit)
}

func small(change func(rank int, h *habit)) simulation {
	return simulation{nodes: 4, perNode: 4, rounds: 400, interval: 0.1, change: change}
}

func (s simulation) habitOf(rank int) habit {
	h := habit{computing: 0.6, pace: 1, threads: 1, memory: func(float64) float64 { return 1 << 30 }}
	if s.change != nil {
		s.change(rank, &h)
	}
	return h
}

func (h habit) sample(random *rand.Rand, at, seconds float64) Sample {
	s := Sample{At: at, Seconds: seconds, CPU: seconds * h.pace / float64(h.threads), Unwound: true}
	switch drawn := random.Float64(); {
	case drawn < h.computing:
	case drawn < h.computing+h.transferring:
		s.Activity = Transferring
	default:
		s.Activity, s.InMPI = Polling, true
	}
	return s
}

func (h habit) usage(seconds, progress float64) Usage {
	cpu, demand, bytes := seconds*h.pace, seconds*float64(h.threads), int64(h.memory(progress))
	main := cpu / float64(h.threads)
	return Usage{
		CPU: cpu, System: cpu * h.transferring, Delay: demand - cpu, MainCPU: main, MainDelay: seconds - main,
		RSS: bytes, Private: bytes, Threads: h.threads, Busy: h.threads, Demand: demand,
	}
}

func (s simulation) runNode(node int) *Digest {
	random := rand.New(rand.NewPCG(s.seed, uint64(node)))
	var habits []habit
	var cpus []topo.Set
	described, busy := Node{Index: node, Recorded: s.recorded, Cores: s.cores}, map[int]float64{}
	for local := range s.perNode {
		habits, cpus = append(habits, s.habitOf(node*s.perNode+local)), append(cpus, topo.SetOf(local))
		busy[local] = 4 * s.interval
		described.CPUs.Add(local)
	}

	tally := NewTally(described)
	procOf := func(local int) job.Proc { return job.Proc{Job: job.First, Rank: node*s.perNode + local} }
	for local := range habits {
		tally.Admit(Seat{Proc: procOf(local), Size: s.nodes * s.perNode})
	}

	for round := 1; round <= s.rounds; round++ {
		at := float64(round) * s.interval
		w := Window{At: at, Seconds: 4 * s.interval, BusyCPUs: busy}
		for local, h := range habits {
			tally.AddSample(procOf(local), h.sample(random, at, s.interval))
			if round%4 == 0 {
				u := h.usage(w.Seconds, float64(round)/float64(s.rounds))
				u.Proc, u.CPUs = procOf(local), cpus[local]
				w.Ranks = append(w.Ranks, u)
			}
		}
		if w.Ranks != nil {
			tally.AddWindow(w)
		}
	}

	tally.End(job.First)
	digest := tally.Digest()
	digest.Ranks = s.perNode
	return digest
}

// run reduces the digests as a tree of agents does, and also gives the bytes of the largest message.
func (s simulation) run(t *testing.T) (root *Digest, largest int) {
	const fanOut = 32
	var level []*Digest
	for node := range s.nodes {
		level = append(level, s.runNode(node))
	}

	for root == nil {
		var parents []*Digest
		for children := range slices.Chunk(level, fanOut) {
			parent := &Digest{}
			for _, child := range children {
				message, _ := cbor.Marshal(child)
				var received Digest
				err := cbor.Unmarshal(message, &received)
				if err != nil {
					t.Fatal(err)
				}
				largest = max(largest, len(message))
				parent.Merge(&received)
			}
			parents = append(parents, parent)
		}

		level = parents
		if len(level) == 1 {
			root = level[0]
		}
	}
	return root, largest
}

func (s simulation) summaryOf(d *Digest) Summary {
	run := Run{Ranks: s.nodes * s.perNode, Seconds: float64(s.rounds) * s.interval}
	for node := range s.nodes {
		run.Hosts = append(run.Hosts, fmt.Sprint("n", node))
	}
	return d.Summary(run)
}

func (s simulation) summary(t *testing.T) Summary {
	digest, _ := s.run(t)
	return s.summaryOf(digest)
}

func kindsOf(s Summary) (kinds []Kind) {
	for _, f := range s.Findings {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

// only changes the ranks from first to last.
func only(first, last int, change func(*habit)) func(int, *habit) {
	return func(rank int, h *habit) {
		if first <= rank && rank <= last {
			change(h)
		}
	}
}

// heavy has some ranks compute all the time, while the others wait for them.
func heavy(first, last int) func(int, *habit) {
	return func(rank int, h *habit) {
		h.computing = 0.2
		if first <= rank && rank <= last {
			h.computing = 1
		}
	}
}

func TestEachCauseIsReportedAlone(t *testing.T) {
	idle := small(nil)
	idle.cores = 16
	leak := func(h *habit) { h.memory = func(done float64) float64 { return (1 + done) * (1 << 30) } }
	for want, c := range map[string]struct {
		simulation
		kind Kind
	}{
		"rank 6 on n1 computed 100% of the time, the others 20%":   {small(heavy(6, 6)), Imbalance},
		"computed 100% of the time, and 10 of the 16 ranks only 2": {small(heavy(2, 7)), Imbalance},
		"all 4 ranks on n2 computed 100% of the time, the others ": {small(heavy(8, 11)), SlowNode},
		"8 busy threads shared 1 CPU where rank 0 on n0 ran (the worst of 16 such ranks)": {
			small(func(_ int, h *habit) { h.threads = 8 }), Crowding,
		},
		"other processes took the CPUs of rank 5 on n1 for 50% of the time": {
			small(only(5, 5, func(h *habit) { h.pace = 0.5 })), CPUsTaken,
		},
		"the job left 48 of its 64 cores idle": {idle, IdleCores},
		"rank 0 on n0 spent 9": {
			small(only(0, 0, func(h *habit) { h.computing, h.transferring = 0, 0.96 })), InputOutput,
		},
		"the memory of rank 9 on n2 grew steadily, from 1 GiB to ": {small(only(9, 9, leak)), MemoryGrowth},
	} {
		got := c.summary(t)
		if !slices.Equal(kindsOf(got), []Kind{c.kind}) || !strings.Contains(got.Findings[0].Text, want) {
			t.Errorf("got %q, want only %q", got.Lines(), want)
		}
	}
}

func TestAHealthyJobGetsOneLine(t *testing.T) {
	memory := func(bytes func(float64) float64) simulation {
		return small(func(_ int, h *habit) { h.memory = bytes })
	}
	for name, s := range map[string]simulation{
		"balanced":               small(nil),
		"with a manager":         small(only(0, 0, func(h *habit) { h.computing = 0 })),
		"fills its arrays first": memory(func(done float64) float64 { return min(done, 0.15) * (8 << 30) }),
		"allocates midway":       memory(func(done float64) float64 { return (1 + math.Floor(2*done)) * (1 << 30) }),
		"frees what it takes":    memory(func(done float64) float64 { return math.Mod(5*done, 1) * (1 << 30) }),
	} {
		for s.seed = range uint64(10) {
			got := s.summary(t)
			if len(got.Findings) > 0 {
				t.Errorf("%s, seed %d: got %q", name, s.seed, got.Lines())
			}
		}
	}
}

func TestLoadYieldsNoOtherFinding(t *testing.T) {
	for seed := range uint64(50) {
		// All ranks do the same work. The one with the least CPU sets the pace, and the others spin.
		random := rand.New(rand.NewPCG(seed, 0))
		paces := make([]float64, 16)
		for i := range paces {
			paces[i] = 1 / float64(1+random.IntN(20))
		}
		s := small(func(rank int, h *habit) { h.pace, h.computing = paces[rank], slices.Min(paces)/paces[rank] })
		s.seed, s.rounds = seed, 20+random.IntN(400)

		got := s.summary(t)
		if !slices.Equal(kindsOf(got), []Kind{CPUsTaken}) {
			t.Errorf("seed %d: got %q", seed, got.Lines())
		}
	}
}

func TestTheMostCostlyOfAllCausesComesFirst(t *testing.T) {
	s := small(func(rank int, h *habit) {
		heavy(1, 1)(rank, h)
		only(2, 2, func(h *habit) { h.threads = 2 })(rank, h)
		only(3, 3, func(h *habit) { h.pace = 0.1 })(rank, h)
		only(4, 4, func(h *habit) { h.transferring = 0.35 })(rank, h)
		only(5, 5, func(h *habit) { h.memory = func(done float64) float64 { return done * (1 << 30) } })(rank, h)
	})
	s.cores = 5
	s.rounds = 4000
	digest, _ := s.run(t)
	digest.Ranks, digest.IdleCores = digest.Ranks-1, 5

	got := s.summaryOf(digest)
	want := []Kind{CPUsTaken, Imbalance, Crowding, InputOutput, IdleCores, MemoryGrowth, Missing}
	if !slices.Equal(kindsOf(got), want) || len(got.Lines()) != 8 {
		t.Errorf("got %q, want eight lines with %v", got.Lines(), want)
	}
}

func TestOneSlowRankIsFoundAmong100000(t *testing.T) {
	s := simulation{nodes: 2000, perNode: 50, rounds: 60, interval: 12}
	s.change = func(rank int, h *habit) {
		h.computing = 0.1
		if rank == 77_777 {
			h.computing = 1
		}
	}
	digest, largest := s.run(t)

	want := []string{
		"100000 ranks ran for 12m00s, and spent 90% of it waiting in MPI",
		"rank 77777 on n1555 computed 100% of the time, the others 10%",
	}
	if got := s.summaryOf(digest).Lines(); !slices.Equal(got, want) || largest > 4<<10 {
		t.Errorf("got %q and a message of %d bytes, want %q and at most 4 KiB", got, largest, want)
	}
}

func TestChanceMakesNoneOf100000RanksSlow(t *testing.T) {
	s := simulation{nodes: 2000, perNode: 50, rounds: 24, interval: 6}
	if got := s.summary(t); len(got.Findings) > 0 {
		t.Errorf("got %q", got.Lines())
	}
}

func TestNothingGrowsWithTheJobsLength(t *testing.T) {
	s := simulation{nodes: 2, perNode: 2, rounds: 1280, interval: 0.1, recorded: true}
	_, short := s.run(t)
	s.rounds *= 64
	digest, long := s.run(t)
	if long > short*11/10 {
		t.Errorf("got messages of %d bytes, and of %d for a job that is 64 times as long", short, long)
	}

	h := digest.Timeline.History()
	last := h.Rows[3].MPIShare[MaxSteps-1]
	if len(h.Rows) != 4 || h.StepSeconds != 64 || math.Abs(*last-0.4) > 0.1 || *h.Rows[0].CPUPercent[0] != 100 {
		t.Errorf("got %d rows with steps of %v s, and a last share of %v", len(h.Rows), h.StepSeconds, *last)
	}
}

func TestTheHistoryOfManyRanksHasBoundedRows(t *testing.T) {
	s := simulation{nodes: 50, perNode: 20, rounds: 40, interval: 1, recorded: true, change: heavy(992, 999)}
	digest, _ := s.run(t)
	rows, shares := digest.Timeline.History().Rows, digest.MPIShares()

	last := rows[len(rows)-1]
	if len(rows) > MaxRows || last.FirstRank != 992 || last.LastRank != 999 || *last.MPIShare[3] != 0 {
		t.Errorf("got %d rows, and ranks %d to %d in the last", len(rows), last.FirstRank, last.LastRank)
	}
	if len(shares) != 1000 || *shares[job.Proc{Job: job.First, Rank: 999}] != 0 {
		t.Errorf("got %d shares", len(shares))
	}
}

func TestTheHeadlineNamesTheTimeThatWasSampled(t *testing.T) {
	digest, _ := small(func(_ int, h *habit) { h.computing = 0 }).run(t)
	const want = "16 ranks ran for 10m00s, and spent 100% of the sampled 40.0s waiting in MPI"
	if got := digest.Summary(Run{Ranks: 16, Seconds: 600}).Headline; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
