package signals_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
)

// These are the longest delays in the simulation. Together they nearly fill the core's windows.
const (
	linkDelay = 700 * time.Millisecond
	// scriptDelay and stepDelay are from an event to the scheduler's signal at a script and at a node.
	scriptDelay = 900 * time.Millisecond
	stepDelay   = 1200 * time.Millisecond
	// relayDelay is from a keeper to its agent, and poolDelay from a pool to its client.
	relayDelay = 200 * time.Millisecond
	poolDelay  = 50 * time.Millisecond
	// directDelay replaces stepDelay where the scheduler signals the ranks itself. Nobody can take such a signal back,
	// so it must be known before the launcher releases its own.
	directDelay = signals.Hold - relayDelay - signals.BusyWitnessSkew
)

// way is one in which a signal spreads. It returns the time within which all ranks must have it.
type way struct {
	name   string
	spread func(w *world, number syscall.Signal) time.Duration
	// byUser means that an ending signal is followed by SIGKILL after the grace period.
	byUser bool
	// only, if set, is the one signal that spreads so.
	only syscall.Signal
}

var (
	kill         = way{name: "kill", spread: byKill, byUser: true}
	timeout      = way{name: "timeout(1)", spread: byTimeout, byUser: true, only: syscall.SIGTERM}
	keyboard     = way{name: "the keyboard", spread: byKeyboard, byUser: true}
	firstNode    = way{name: "every process of the first node", spread: toFirstNode, byUser: true}
	allNodes     = way{name: "every process", spread: toAllNodes, byUser: true}
	script       = way{name: "the script", spread: toScript}
	step         = way{name: "the step", spread: toStep}
	wholeJob     = way{name: "the script and the step", spread: toWholeJob}
	timeLimit    = way{name: "the time limit", spread: atTimeLimit, only: syscall.SIGTERM}
	trap         = way{name: "the step and a script's trap", spread: withTrap, only: syscall.SIGTERM}
	scriptKilled = way{name: "the step, with the launcher killed", spread: withoutLauncher, only: syscall.SIGTERM}
)

type scene struct {
	name string
	site site
	ways []way
}

// A scheduler that signals the ranks itself gives them any second SIGTERM too, so those scenes have none.
var scenes = []scene{
	{"a terminal", site{terminal: true}, []way{kill, timeout, keyboard}},
	{"a scheduler without a tap", site{}, []way{kill, firstNode, allNodes}},
	{"a script without a step", site{}, []way{kill, script}},
	{"a script without a step, and descendants", site{descendants: true}, []way{kill, script}},
	{"a step", site{inStep: true}, []way{kill, script, step, wholeJob, timeLimit, trap, scriptKilled}},
	{"a step and descendants", site{inStep: true, descendants: true},
		[]way{kill, script, step, wholeJob, scriptKilled}},
	{"tasks", site{inStep: true, tasks: true}, []way{kill, step, wholeJob, timeLimit}},
	{"tasks and groups", site{inStep: true, tasks: true, groups: true}, []way{kill, step, wholeJob}},
	{"a pool", site{inStep: true, pool: true}, []way{kill, script, step, wholeJob, timeLimit, scriptKilled}},
	{"a pool and groups", site{inStep: true, pool: true, groups: true}, []way{kill, script, step, wholeJob}},
	{"a pool and descendants", site{inStep: true, pool: true, descendants: true}, []way{kill, script, step, wholeJob}},
}

// orderTime is from the launcher's decision to the last rank. An order may wait behind a signal of the step's.
func (w *world) orderTime() time.Duration { return w.scaled(linkDelay) + signals.StepSkew }

func byKill(w *world, number syscall.Signal) time.Duration {
	w.toLauncher(number, signals.FromUser)
	return signals.WitnessSkew + w.orderTime()
}

func byTimeout(w *world, number syscall.Signal) time.Duration {
	w.within(signals.RepeatWindow, func() { byKill(w, number) })
	return byKill(w, number)
}

func byKeyboard(w *world, number syscall.Signal) time.Duration {
	w.toRank(w.nodes[0].ranks[0], number)
	w.within(signals.WitnessSkew, func() { w.sight(&w.launchersWitness, number) })
	w.within(signals.WitnessSkew, func() { byKill(w, number) })
	return 2*signals.WitnessSkew + w.orderTime()
}

func toFirstNode(w *world, number syscall.Signal) time.Duration {
	return toEveryProcess(w, w.nodes[:1], number)
}

func toAllNodes(w *world, number syscall.Signal) time.Duration {
	return toEveryProcess(w, w.nodes, number)
}

func toEveryProcess(w *world, nodes []*node, number syscall.Signal) time.Duration {
	w.within(signals.RepeatWindow, func() { byKill(w, number) })
	for _, n := range nodes {
		w.within(signals.WitnessSkew, func() { w.toAgent(n, number) })
		toRanksAndWitness(w, n, number)
	}
	return signals.WitnessSkew + w.orderTime()
}

func toRanksAndWitness(w *world, n *node, number syscall.Signal) {
	w.within(signals.WitnessSkew, func() { w.sight(&n.witness, number) })
	for _, r := range n.ranks {
		w.within(signals.WitnessSkew, func() { w.toRank(r, number) })
	}
}

func toScript(w *world, number syscall.Signal) time.Duration {
	w.within(scriptDelay, func() {
		if w.pool {
			w.toPool(number)
		}
		if w.pool && !w.groups && !w.descendants {
			return
		}

		w.toLauncher(number, signals.FromScheduler)
		w.within(signals.BusyWitnessSkew, func() { w.sight(&w.poolsWitness, number) })
		if w.descendants && !w.inStep {
			toRanksAndWitness(w, w.nodes[0], number)
		}
	})

	limit := w.scaled(scriptDelay) + w.orderTime()
	if w.pool {
		limit += signals.BusyWitnessSkew + w.scaled(poolDelay)
	}
	if w.inStep {
		limit += signals.Hold
	}
	return limit
}

func toStep(w *world, number syscall.Signal) time.Duration {
	direct := w.descendants || w.tasks && w.groups
	limit := stepDelay
	if direct {
		limit = directDelay
	}

	for _, n := range w.nodes {
		w.within(limit, func() {
			w.toKeeper(n, number)
			if direct {
				pastTheKeeper(w, n, number)
			}
		})
	}
	return w.scaled(limit+relayDelay) + signals.BusyWitnessSkew + signals.StepSkew
}

func pastTheKeeper(w *world, n *node, number syscall.Signal) {
	for _, r := range n.ranks {
		w.within(signals.StepSkew, func() { w.toRank(r, number) })
	}
	if w.tasks {
		w.within(signals.BusyWitnessSkew, func() { w.sight(&n.tasksWitness, number) })
		return
	}

	w.within(signals.StepSkew, func() {
		n.reached = true
		w.settle(&n.witness)
	})
}

func toWholeJob(w *world, number syscall.Signal) time.Duration {
	toScript(w, number)
	return toStep(w, number)
}

func atTimeLimit(w *world, number syscall.Signal) time.Duration {
	w.within(100*time.Millisecond, func() { toWholeJob(w, number) })
	return toWholeJob(w, number)
}

func withTrap(w *world, number syscall.Signal) time.Duration {
	w.within(scriptDelay, func() { byKill(w, number) })
	return toStep(w, number)
}

func withoutLauncher(w *world, number syscall.Signal) time.Duration {
	w.within(scriptDelay, w.killLauncher)
	return toStep(w, number)
}

// expectation is one signal that each rank must get between two times.
type expectation struct {
	number   syscall.Signal
	way      string
	from, by time.Time
}

// simulate sends two rounds of several signals that overlap, and then one that ends the job.
func simulate(seed uint64, s scene, planted fault) error {
	const roundTime = 10 * time.Second
	w := newWorld(seed, s.site, planted)
	start := w.now

	var expected []expectation
	send := func(round time.Duration, number syscall.Signal) {
		ways := slices.DeleteFunc(slices.Clone(s.ways), func(v way) bool { return v.only != 0 && v.only != number })
		chosen := ways[w.random.IntN(len(ways))]
		w.at(start.Add(round*roundTime+w.delay(time.Second)), func() {
			by := w.now.Add(chosen.spread(w, number))
			expected = append(expected, expectation{number, chosen.name, w.now, by})
			if chosen.byUser && signals.IsEnding(number) {
				killedBy := by.Add(grace)
				expected = append(expected, expectation{syscall.SIGKILL, chosen.name, w.now.Add(grace), killedBy})
			}
		})
	}

	for round := range time.Duration(2) {
		for _, number := range []syscall.Signal{syscall.SIGCONT, syscall.SIGUSR1, syscall.SIGUSR2} {
			send(round, number)
		}
	}
	endings := []syscall.Signal{syscall.SIGTERM, syscall.SIGTERM, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}
	send(2, endings[w.random.IntN(len(endings))])
	w.run()

	return w.check(expected)
}

func (w *world) check(expected []expectation) error {
	for i, n := range w.nodes {
		for _, r := range n.ranks {
			err := checkRank(r.got, expected)
			if err != nil {
				return fmt.Errorf("a rank of node %d %w", i, err)
			}
		}
	}
	return nil
}

func checkRank(got []signals.Signal, expected []expectation) error {
	for _, e := range expected {
		var delays []time.Duration
		got = slices.DeleteFunc(got, func(signal signals.Signal) bool {
			delay := signal.At.Sub(e.from)
			matches := signal.Number == e.number && delay >= 0 && delay < 4*signals.Window
			if matches {
				delays = append(delays, delay)
			}
			return matches
		})

		limit := e.by.Sub(e.from)
		if len(delays) != 1 || delays[0] > limit {
			name := job.SignalName(e.number)
			return fmt.Errorf("got %s by way of %s after %v, want it once within %v", name, e.way, delays, limit)
		}
	}

	if len(got) > 0 {
		return fmt.Errorf("got %s, want nothing more", job.SignalName(got[0].Number))
	}
	return nil
}

func firstFailure(s scene, planted fault) error {
	for seed := range uint64(500) {
		err := simulate(seed, s, planted)
		if err != nil {
			return fmt.Errorf("%s, seed %d: %w", s.name, seed, err)
		}
	}
	return nil
}

func TestEachRankGetsEachSignalOnceAndInTime(t *testing.T) {
	for _, s := range scenes {
		err := firstFailure(s, "")
		if err != nil {
			t.Error(err)
		}
	}
}

// A scheduler that reads all of /proc for each signal to each step can be slower than any window.
func TestTheSIGCONTOfAnEndingComesOnceHoweverLateTheStepGetsIt(t *testing.T) {
	const stall = 3 * signals.Window
	for _, s := range scenes {
		if !s.site.inStep {
			continue
		}

		for seed := range uint64(100) {
			w := newWorld(seed, s.site, "")
			by := w.now.Add(stall + signals.Window)
			expected := []expectation{
				{syscall.SIGCONT, "an ending", w.now, by}, {syscall.SIGTERM, "an ending", w.now, by},
			}

			// The launcher gets the two in either order.
			w.within(signals.Hold, func() { w.toLauncher(syscall.SIGCONT, signals.FromScheduler) })
			w.within(signals.Hold, func() { w.toLauncher(syscall.SIGTERM, signals.FromScheduler) })
			toStep(w, syscall.SIGTERM)
			w.within(stall, func() { toStep(w, syscall.SIGCONT) })
			w.run()

			err := w.check(expected)
			if err != nil {
				t.Fatalf("%s, seed %d: %v", s.name, seed, err)
			}
		}
	}
}

func TestTheSimulationNoticesAPlantedFault(t *testing.T) {
	for planted, names := range map[fault][]string{
		forgetsGroup:  {"a terminal"},
		forgetsSource: {"a step", "a pool"},
		ignoresProof:  {"a scheduler without a tap", "a step and descendants"},
		neverHolds:    {"a step and descendants"},
		neverReleases: {"a step"},
		releasesLate:  {"a step"},
		neverWarned:   {"a step"},
	} {
		for _, name := range names {
			i := slices.IndexFunc(scenes, func(s scene) bool { return s.name == name })
			err := firstFailure(scenes[i], planted)
			if err == nil {
				t.Errorf("in %s, no seed fails although %s", name, planted)
			}
			t.Logf("%s: %v", planted, err)
		}
	}
}
