package restart

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tutti/internal/job"
)

const (
	nodeCount = 7
	// maxSteps is far more than a series needs, each of whose restarts loses all nodes and uses its whole StartLimit.
	maxSteps = 500
)

// world plays a launcher and its cluster. It knows, as no launcher can, when the ranks of each node really end.
type world struct {
	*rand.Rand
	series *Series
	tree   Tree
	whole  bool
	// refusals is the chance, in percent, that a restart's agents are not started.
	refusals int
	// upsets is that of a signal, and of the like, at each point. It is 0 in some worlds, where only the core can end.
	upsets int

	now       time.Time
	ranksEnd  [nodeCount]time.Time
	dead      [nodeCount]bool
	runs      int
	cancelled bool
	last      Ending
	// impatient makes the launcher ignore a step's time. It is the negative control.
	impatient bool
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch}
	w.tree = Tree{Timeout: time.Duration(1+w.IntN(60)) * time.Second, FanOut: 2}
	w.series = New(Config{Max: w.IntN(5), StartLimit: w.tree.Timeout, Retried: w.chance(50)})
	w.whole, w.refusals = w.chance(50), []int{0, 30, 100}[w.IntN(3)]
	w.upsets = 3 * w.IntN(2)
	return w
}

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

func (w *world) upTo(limit time.Duration) time.Duration { return time.Duration(w.Int64N(int64(limit))) }

func (w *world) waitUntil(at time.Time) {
	if at.After(w.now) && !w.impatient {
		w.now = at
	}
}

// play returns the first broken promise.
func (w *world) play() error {
	step := w.series.Start(w.now)
	for range maxSteps {
		var err error
		switch step.Kind {
		case Run:
			step, err = w.run(step)
		case Replace:
			step = w.replace()
		default:
			return w.finish(step)
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("got no ending in %d steps", maxSteps)
}

func (w *world) cancellation() *job.Failure {
	if !w.chance(w.upsets) {
		return nil
	}
	w.cancelled = true
	return &job.Failure{Cause: []job.Cause{job.CauseInterrupted, job.CauseTimeLimit}[w.IntN(2)]}
}

func (w *world) replace() Step {
	w.now = w.now.Add(w.upTo(time.Second))
	if w.chance(w.upsets) {
		node := w.IntN(nodeCount)
		w.dead[node] = true
		w.series.Withdraw([]int{node})
	}
	return w.series.Replaced(w.now, w.cancellation())
}

func (w *world) run(step Step) (Step, error) {
	if w.cancelled && step.Cancellation == nil {
		return step, errors.New("got an attempt after a cancellation, want none")
	}
	ending := Ending{Began: step.At, Failure: step.Cancellation, Whole: w.whole, Tree: w.tree}
	if ending.Failure == nil {
		w.waitUntil(step.At)
		err := w.attempt(&ending)
		if err != nil {
			return step, err
		}
	}

	if ending.Failure != nil {
		w.series.Judge(w.now, ending)
		ending.Cancellation = w.cancellation() // It may come when the user has been told of a restart.
	}
	if w.chance(w.upsets) {
		w.series.Waive()
	}
	w.last = ending
	return w.series.End(w.now, ending), nil
}

// plan keeps the ranks of living nodes where they are, as place.Replan does. It gives nil when the spares are used up.
func (w *world) plan() []int {
	var nodes []int
	living := w.series.Survivors([]int{0, 1, 2, 3, 4, 5, 6})
	if earlier := w.series.Plan; earlier != nil {
		nodes = slices.DeleteFunc(slices.Clone(living), func(node int) bool { return !earlier.Layout.Has(node) })
	}
	for _, node := range living {
		if len(nodes) < 3 && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) < 3 {
		return nil
	}
	return nodes
}

func (w *world) attempt(ending *Ending) error {
	nodes := w.plan()
	switch {
	case nodes == nil:
		ending.Failure = &job.Failure{Cause: job.CauseSetup}
		return nil
	case w.series.Plan != nil && w.chance(w.refusals):
		ending.Failure, ending.Blamed = noStart, []int{nodes[w.IntN(len(nodes))]}
		return nil
	}

	err := w.startRanks(nodes)
	if w.chance(30) {
		spawned := w.series.Survivors([]int{nodeCount - 1})
		w.series.Use(job.LayoutOf(spawned))
		nodes = slices.Compact(slices.Sorted(slices.Values(append(nodes, spawned...))))
	}

	w.now = w.now.Add(w.upTo(2 * quickTime))
	switch {
	case w.chance(10):
	case w.chance(40):
		ending.Failure, ending.Stuck = crash, w.chance(5)
	default:
		w.partition(nodes, ending)
	}
	return err
}

func (w *world) startRanks(nodes []int) error {
	w.runs++
	if w.runs > w.series.Max+1 || w.last.Stuck {
		return fmt.Errorf("got run %d after %+v, want at most %d restarts", w.runs, w.last, w.series.Max)
	}
	for _, node := range nodes {
		if w.dead[node] {
			return fmt.Errorf("got ranks on node %d, want none on a lost one", node)
		}
		w.ranksEnd[node] = time.Time{} // A node's new agent ends the old one first.
	}

	w.series.Begin(planOn(nodes...))
	w.series.Use(w.series.Plan.Layout)
	return w.checkNoRanks()
}

func (w *world) checkNoRanks() error {
	for node, end := range w.ranksEnd {
		if end.After(w.now) {
			return fmt.Errorf("got old ranks on node %d for %v more, want none", node, end.Sub(w.now))
		}
	}
	return nil
}

// partition cuts a node off, and those below it. Each agent bears its parent's silence for the timeout, and a child
// hears its parent until that gives up.
func (w *world) partition(nodes []int, ending *Ending) {
	first := w.IntN(len(nodes))
	cutoff := Cutoff{At: w.now, Node: nodes[first], Confirmed: w.chance(30)}
	if !w.series.Retried { // Only a pool retries launches, and its tree is flat.
		cutoff.Below = nodes[first+1:]
	}

	end := w.now
	if !cutoff.Confirmed {
		end = end.Add(w.upTo(w.tree.Timeout + killTime))
	}
	w.ranksEnd[cutoff.Node], w.dead[cutoff.Node] = end, true
	for i, node := range cutoff.Below {
		w.ranksEnd[node] = end.Add(w.upTo(w.tree.Timeout + killTime))
		if i == 2 { // With a fan-out of 2, the third is the child of the first.
			w.ranksEnd[node] = w.ranksEnd[cutoff.Below[0]].Add(w.upTo(w.tree.Timeout + killTime))
		}
	}

	ending.Failure = &job.Failure{Cause: job.CauseNodeSilent}
	ending.Lost, ending.Cutoffs = []int{cutoff.Node}, []Cutoff{cutoff}
}

func (w *world) finish(step Step) error {
	attempts := w.series.Attempts
	if len(attempts) > w.series.Max+1 || attempts[len(attempts)-1].Failure != w.last.Failure {
		return fmt.Errorf("got %+v, want at most %d, of which the last is %+v", attempts, w.series.Max+1, w.last)
	}

	w.waitUntil(step.At)
	interrupted := w.last.Cancellation != nil && w.last.Cancellation.Cause == job.CauseInterrupted
	if w.series.Retried && !interrupted {
		return w.checkNoRanks()
	}
	return nil
}

func TestAttemptsNeverOverlapOrExceedTheLimitAndAlwaysEnd(t *testing.T) {
	usedUp := 0
	for seed := range uint64(20000) {
		w := newWorld(seed)
		err := w.play()
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if w.runs == 5 {
			usedUp++
		}
	}
	if usedUp == 0 {
		t.Error("got no series that uses four restarts, want some")
	}
}

func TestTheSimulationNoticesALauncherThatDoesNotWait(t *testing.T) {
	for seed := range uint64(100) {
		w := newWorld(seed)
		w.impatient, w.refusals = true, 0
		if w.play() != nil {
			return
		}
	}
	t.Error("got no overlap of attempts, want one")
}
