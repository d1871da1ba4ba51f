package soak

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

	. "tutti/test/harness"
)

var soakRuns = flag.Int("soak", 45, "how many launches TestSoak makes")

// TestSoak makes seeded launches over every way of starting, each with one fault at a random moment.
// The seed fixes the launch, the fault and its time. Where in the launch that time falls is up to the machine.
func TestSoak(t *testing.T) {
	const clusters = 3
	tally := Counter{Counts: map[string]int{}}
	for _, defect := range allDefects {
		tally.Counts[string(defect)] = 0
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
					s := NewCluster(t, 2).With(QuickInit...).
						With("UCX_LOG_FILE=stderr", "UCX_DEBUG_SIGNO=0").
						With("UCX_HANDLE_ERRORS=none", "OMPI_MCA_opal_signal=")
					usable = true
					soakUntilADefect(s, &next, &tally)
				})
			}
		})
	}
	workers.Wait()

	var lines []string
	for _, what := range slices.Sorted(maps.Keys(tally.Counts)) {
		lines = append(lines, fmt.Sprintf("%6d %s", tally.Counts[what], what))
	}
	t.Logf("seed %d:\n%s", *Seed, strings.Join(lines, "\n"))
}

func soakUntilADefect(s *Shell, next *atomic.Int64, tally *Counter) {
	inFlux := WithFlux(s)
	pbs := sync.OnceValue(func() PBS { return AddPBS(s.With("OMP_NUM_THREADS=1")) })
	for !s.T.Failed() {
		number := int(next.Add(1)) - 1
		if number >= *soakRuns {
			return
		}
		if *Only >= 0 {
			number = *Only
		}

		trial := drawTrial(rand.New(rand.NewPCG(*Seed, uint64(number))))
		shell := s
		if trial.way == underFlux || trial.way == asFluxTasks {
			shell = inFlux
		}
		outcome := trial.run(shell, pbs)
		tally.Add("launches")
		tally.Add("launches " + string(trial.way))
		if trial.survival != none {
			tally.Add("launches with" + trial.survival.flags)
		}
		if outcome.struck {
			tally.Add("launches that the fault reached")
		}
		if outcome.sweptLater {
			tally.Add("launches whose files went with the next, since the scheduler had killed tutti")
		}
		for _, defect := range trial.judge(outcome) {
			tally.Add(string(defect))
			s.T.Errorf("%s in launch %d: %+v\n%v", defect, number, trial, outcome)
		}
	}
}
