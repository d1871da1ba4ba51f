package kubernetes

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	. "tutti/test/harness"
)

const usualKills = 1

var kills = flag.Int("kills", usualKills, "in how many jobs a pod is killed at a random moment")

// linesOfRank take a rank at least 8 s, so that most faults come in time also where kubectl is slow.
const linesOfRank = 4000

// kill is one fault in a run of the example.
type kill struct {
	library Library
	victim  int
	// way is a signal's name, or deletion.
	way string
	// delay counts from the job's first output, or if early, from the start of the victim's container.
	delay time.Duration
	early bool
}

const deletion = "kubectl delete"

// drawKill keeps early ones from make test, since the other pod may then have to wait out its join limit.
func drawKill(number int) kill {
	random := rand.New(rand.NewPCG(*Seed, uint64(number)))
	return kill{
		library: Pick(random, OpenMPI4, MPICH5), victim: random.IntN(2), way: Pick(random, "SIGTERM", "SIGKILL", deletion),
		delay: time.Duration(random.IntN(4000)) * time.Millisecond, early: number >= usualKills && random.IntN(3) == 0,
	}
}

func soak(t *testing.T, cluster Kubernetes) {
	tally := Counter{Counts: map[string]int{}}
	t.Cleanup(func() { t.Logf("seed %d: %v", *Seed, tally.Counts) })
	for number := range *kills {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Parallel()
			fault := drawKill(number)
			t.Logf("%+v", fault)
			tally.Add(fault.run(cluster.Restricted(t)))
		})
	}
}

// run says what became of the job.
func (f kill) run(k Kubernetes) string {
	job := exampleRunning(k, fmt.Sprint(f.library.Build(k.T, "soak"), " ", linesOfRank, " 100"))
	if f.early {
		job = job.replacing("- --nnodes=2", "- --nnodes=2\n            - --join-timeout=30")
	}
	pods := job.start()
	struck := f.strike(k, pods)
	succeeded := awaitJob(k) == "Complete"

	for index, pod := range pods {
		if index == f.victim && f.way == deletion {
			continue
		}
		r := pod.Wait()
		killed := struck && index == f.victim && f.way == "SIGKILL"
		r.Check(r.Status == 0 || killed || strings.HasPrefix(r.Stderr, "tutti: "), "a failure to have a stated cause")
		r.Check(r.Status == 0 || struck || f.early, "no failure without a fault")
		r.Check(r.Status != 0 || r.Stderr == "", "no verdict with status 0")
		r.Check(!strings.Contains(r.Stdout, "goroutine "), "no dump")
		if index == 0 && (r.Status == 0 || succeeded) {
			lines := regexp.MustCompile(`(?m)^\d \d+ 0+$`).FindAllString(r.Stdout, -1)
			r.Check(len(lines) == ranks*linesOfRank, "all lines after a success, and not %d", len(lines))
		}
	}

	if succeeded {
		return "ended before the fault"
	}
	return "failed of " + f.way
}

// strike reports whether the victim was still there.
func (f kill) strike(k Kubernetes, pods [2]Pod) bool {
	if f.early {
		pods[f.victim].AwaitStart()
	} else {
		pods[0].AwaitLog(`(?m)^\d 0 0+$`, 1)
	}
	time.Sleep(f.delay)

	if f.way == deletion {
		return k.Run("kubectl delete pod --wait=false -l %s", labelOf(f.victim)).Succeeds().Status == 0
	}
	return pods[f.victim].Signal(f.way)
}
