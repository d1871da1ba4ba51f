package control

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/pmi"
)

// world runs the pure cores together: placement, a PMI server on each node, the fence and control.
// Ranks are scripts, every message takes a random time, and each link keeps its order.
type world struct {
	random *rand.Rand
	now    time.Time
	agenda []appointment
	core   *Core
	fences *exchange.Fences[*simNode]
	nodes  []*simNode
	// faulty records, apart from the core, that something went wrong before the end.
	faulty bool
	result *Result
}

type appointment struct {
	at time.Time
	do func()
}

type simNode struct {
	plan     job.NodePlan
	server   *pmi.Server
	ranks    []*simRank
	lost     bool
	lastSent [2]time.Time // up and down
}

type simRank struct {
	steps []string
	ended bool
	deaf  bool // to SIGTERM
}

func (w *world) at(when time.Time, do func()) {
	i, _ := slices.BinarySearchFunc(w.agenda, when, func(a appointment, t time.Time) int { return a.at.Compare(t.Add(1)) })
	w.agenda = slices.Insert(w.agenda, i, appointment{when, do})
}

func (w *world) soon() time.Time {
	return w.now.Add(time.Duration(w.random.ExpFloat64() * float64(100*time.Millisecond)))
}

func (w *world) send(n *simNode, direction int, deliver func()) {
	if when := w.soon(); when.After(n.lastSent[direction]) {
		n.lastSent[direction] = when
	}
	w.at(n.lastSent[direction], func() {
		if !n.lost {
			deliver()
		}
	})
}

func (w *world) report(n *simNode, event job.Event) {
	w.send(n, 0, func() { w.core.Handle(w.now, event) })
}

func (w *world) exit(n *simNode, local int, event job.Event) {
	if r := n.ranks[local]; !r.ended {
		r.ended, event.Kind, event.Proc = true, job.Exited, job.Proc{Job: job.First, Rank: n.plan.Seats[local].Rank}
		w.report(n, event)
	}
}

func (w *world) step(n *simNode, local int) {
	r := n.ranks[local]
	if r.ended || n.lost {
		return
	}
	step := r.steps[0]
	r.steps = r.steps[1:]
	switch step {
	case "exit":
		w.exit(n, local, job.Event{})
	case "fail":
		w.exit(n, local, job.Event{Code: 3})
	case "crash":
		w.exit(n, local, job.Event{Signal: syscall.SIGSEGV})
	default:
		w.apply(n, n.server.Handle(local, pmi.Command{Version: 1, Name: step, Fields: []pmi.Field{{Key: "exitcode", Value: "256"}}}))
	}
}

func (w *world) apply(n *simNode, effects pmi.Effects) {
	if effects.Event != nil {
		w.report(n, *effects.Event)
	}
	if effects.Fence {
		w.send(n, 0, func() {
			sum, complete := w.fences.Add(n, exchange.Fence{Data: effects.Data}, w.nodes)
			if !complete {
				return
			}
			for _, source := range w.fences.Release(sum) {
				w.send(source, 1, func() { w.apply(source, source.server.FenceDone(sum)) })
			}
		})
	}
	for _, reply := range effects.Replies {
		w.at(w.soon(), func() { w.step(n, reply.Local) })
	}
}

func (w *world) act() {
	for action := w.core.Next(); action != nil; action = w.core.Next() {
		switch a := action.(type) {
		case Stop:
			for _, n := range w.nodes {
				w.send(n, 1, func() { w.signal(n, a.Signal) })
			}
		case ShutDown:
			w.core.AgentsGone(w.now)
		case Drain:
			w.core.Drained(w.now)
		case Flush:
			w.core.Flushed()
		case Exit:
			w.result = new(w.core.Result())
		}
	}
}

func (w *world) signal(n *simNode, signal syscall.Signal) {
	for local, r := range n.ranks {
		if signal == syscall.SIGKILL || !r.deaf {
			w.exit(n, local, job.Event{Signal: signal})
		}
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(0, 0)}
	w.fences = exchange.NewFences[*simNode](0)
	nodes := make([]place.Node, 1+w.random.IntN(5))
	for i := range nodes {
		nodes[i] = place.Node{Host: job.Host{Slots: 1 + w.random.IntN(3)}, Topology: topo.Flat(topo.SetOf(0, 1, 2, 3))}
	}
	plan, err := place.Plan(job.Spec{Apps: []job.App{{Argv: []string{"app"}}}}, nodes)
	if err != nil {
		t.Fatal(err)
	}
	w.core = New(w.now, Config{Hosts: make([]string, len(nodes)), Grace: 10 * time.Second})
	w.core.Add(job.First, []job.App{{Argv: []string{"app"}, Count: plan.Counts[0]}}, plan.Layout, false)
	for _, part := range plan.Nodes {
		n := &simNode{plan: part, server: pmi.NewServer(pmi.Config{Job: job.First, Layout: plan.Layout, Seats: part.Seats})}
		for local := range part.Seats {
			n.ranks = append(n.ranks, &simRank{steps: []string{"init", "put", "barrier_in", "barrier_in", "finalize", "exit"}, deaf: w.random.IntN(4) == 0})
			w.at(w.soon(), func() { w.step(n, local) })
		}
		w.nodes = append(w.nodes, n)
	}
	for range w.random.IntN(3) {
		w.sabotage(plan.Layout.Size())
	}
	return w
}

func (w *world) sabotage(size int) {
	n := w.nodes[w.random.IntN(len(w.nodes))]
	r, when := n.ranks[w.random.IntN(len(n.ranks))], w.now.Add(time.Duration(w.random.IntN(2000))*time.Millisecond)
	switch fault := []string{"exit", "fail", "crash", "abort", "lose", "interrupt"}[w.random.IntN(6)]; fault {
	case "lose":
		w.at(when, func() {
			n.lost, w.faulty = true, true
			w.core.NodesLost(w.now, []int{n.plan.Node}, job.Errorf("lost"))
		})
	case "interrupt":
		w.at(when, func() {
			w.faulty = true
			w.core.Signalled(w.now, syscall.SIGINT, false)
		})
	default:
		// An early exit 0 is put after init when ranks are few: if all left before it, that would be no fault.
		i := w.random.IntN(len(r.steps) - 1)
		if fault == "exit" && size <= 2 {
			i = max(i, 1)
		}
		if r.steps[i] != "exit" && (fault != "exit" || !slices.Contains(r.steps[:i], "finalize")) {
			r.steps[i], w.faulty = fault, true
		}
	}
}

func TestEverySimulatedJobEndsWithTheRightVerdict(t *testing.T) {
	outcomes := map[job.Cause]int{}
	for seed := range uint64(5000) {
		w := newWorld(t, seed)
		for w.result == nil {
			due := w.core.Deadline()
			switch {
			case len(w.agenda) > 0 && (due.IsZero() || w.agenda[0].at.Before(due)):
				next := w.agenda[0]
				w.now, w.agenda = next.at, w.agenda[1:]
				next.do()
			case due.IsZero():
				t.Fatalf("seed %d: the job hangs", seed)
			default:
				w.now = due
				w.core.Tick(due)
			}
			w.act()
		}
		result := *w.result
		if (result.Status() != 0) != w.faulty || result.Stuck > 0 {
			t.Fatalf("seed %d: status %d, but faulty is %v: %+v", seed, result.Status(), w.faulty, result)
		}
		if result.Failure != nil {
			outcomes[result.Failure.Cause]++
		}
	}
	if len(outcomes) < 7 {
		t.Errorf("the simulation reached only %v", outcomes)
	}
}
