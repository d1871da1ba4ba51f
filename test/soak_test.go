package test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var soakRuns = flag.Int("soak", 45, "how many launches TestSoak makes")

var (
	soakSeed = flag.Uint64("seed", 1, "the seed of every test that draws its cases")
	soakOnly = flag.Int("only", -1, "the one launch of TestSoak, or request of TestRanksGetWhatSrunGives, to run")
)

// soakTally counts the launches by what became of them.
type soakTally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (s *soakTally) add(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

// TestSoak makes seeded launches over every way of starting, each with one fault at a random moment.
// The seed fixes the launch, the fault and its time. Where in the launch that time falls is up to the machine.
func TestSoak(t *testing.T) {
	const clusters = 3
	tally := soakTally{counts: map[string]int{}}
	for _, defect := range allDefects {
		tally.counts[string(defect)] = 0
	}

	var next atomic.Int64
	var workers sync.WaitGroup
	for worker := range clusters {
		workers.Go(func() {
			// A defect can leave a cluster unfit, so each gets a new one.
			for usable := true; usable && next.Load() < int64(*soakRuns); {
				usable = false
				t.Run(fmt.Sprint("cluster", worker), func(t *testing.T) {
					// UCX would log on stdout, and take SIGHUP for a request to log more.
					// Open MPI's backtrace can deadlock a rank that is struck inside malloc, which then never dies.
					s := newCluster(t, 2).with(quickInit...).
						with("UCX_LOG_FILE=stderr", "UCX_DEBUG_SIGNO=0").
						with("UCX_HANDLE_ERRORS=none", "OMPI_MCA_opal_signal=")
					usable = true
					soakUntilADefect(s, &next, &tally)
				})
			}
		})
	}
	workers.Wait()

	var lines []string
	for _, what := range slices.Sorted(maps.Keys(tally.counts)) {
		lines = append(lines, fmt.Sprintf("%6d %s", tally.counts[what], what))
	}
	t.Logf("seed %d:\n%s", *soakSeed, strings.Join(lines, "\n"))
}

func soakUntilADefect(s *shell, next *atomic.Int64, tally *soakTally) {
	for !s.t.Failed() {
		number := int(next.Add(1)) - 1
		if number >= *soakRuns {
			return
		}
		if *soakOnly >= 0 {
			number = *soakOnly
		}

		trial := drawTrial(rand.New(rand.NewPCG(*soakSeed, uint64(number))))
		outcome := trial.run(s)
		tally.add("launches")
		tally.add("launches " + string(trial.way))
		if trial.survival != none {
			tally.add("launches with" + trial.survival.flags)
		}
		if outcome.struck {
			tally.add("launches that the fault reached")
		}
		if outcome.sweptLater {
			tally.add("launches whose files went with the next, since Slurm had killed their step")
		}
		for _, defect := range trial.judge(outcome) {
			tally.add(string(defect))
			s.t.Errorf("%s in launch %d: %+v\n%v", defect, number, trial, outcome)
		}
	}
}
