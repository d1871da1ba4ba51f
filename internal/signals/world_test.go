package signals_test

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/signals"
)

const grace = 10 * time.Second

// site is how a simulated launch was started, and how its scheduler treats it.
type site struct {
	// terminal puts the first rank into the launcher's process group, and tasks puts each rank into its task's.
	terminal, tasks bool
	// inStep means that the scheduler signals each node. pool means that it does so by way of a pool's daemons.
	inStep, pool bool
	// descendants means that it signals all that its processes have started, and groups only their process groups.
	descendants, groups bool
}

// fault is a mistake in carrying out the core's answers, which the simulation must notice.
type fault string

const (
	forgetsGroup  fault = "an order does not say that the group has the signal"
	forgetsSource fault = "an order does not say that the signal is the scheduler's"
	ignoresProof  fault = "a node does not look for proof"
	neverHolds    fault = "the launcher does not know of the step"
	neverReleases fault = "a held signal is never released"
	releasesLate  fault = "a held signal is released late"
	neverWarned   fault = "an orphan does not note the scheduler's SIGTERM"
)

// world is a launcher, nodes and ranks around the real cores. All that happens in it is a task on one clock.
type world struct {
	site
	fault  fault
	random *rand.Rand
	// slowness scales every delay, from an idle machine to the slowest that the windows allow.
	slowness float64
	now      time.Time
	agenda   []task

	launcher *signals.Launcher
	control  *control.Core
	// killed means that the scheduler has killed the launcher.
	killed bool
	// launchersWitness and poolsWitness stand in the process groups of those two.
	launchersWitness, poolsWitness observer
	nodes                          []*node
}

type task struct {
	at  time.Time
	run func()
}

type node struct {
	core   signals.Node
	orphan signals.Orphan
	// witness stands among the ranks, and tasksWitness in the group of the node's first task.
	witness, tasksWitness observer
	reached               bool
	// up and down are when the last message on each link arrives, since a link keeps their order.
	up, down time.Time
	ranks    []*rank
}

type rank struct {
	inGroup bool
	got     []signals.Signal
}

// observer answers its questions in order, each as soon as it has proof or its time is up.
type observer struct {
	witnessed signals.Witnessed
	questions []question
}

type question struct {
	by     time.Time
	proven func() bool
	answer func(proven bool)
}

func newWorld(seed uint64, s site, planted fault) *world {
	w := &world{site: s, fault: planted, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1000, 0)}
	w.slowness = []float64{0.01, 0.3, 1}[w.random.IntN(3)]
	w.launcher = signals.NewLauncher(job.SignalRules{}, s.inStep && planted != neverHolds)

	var nodeOfRank []int
	for i := range 1 + w.random.IntN(4) {
		n := &node{}
		for range 1 + w.random.IntN(3) {
			n.ranks = append(n.ranks, &rank{inGroup: s.tasks || s.terminal && len(nodeOfRank) == 0})
			nodeOfRank = append(nodeOfRank, i)
		}
		w.nodes = append(w.nodes, n)
	}

	w.control = control.New(w.now, control.Config{Hosts: make([]string, len(w.nodes)), Grace: grace})
	apps := []job.App{{Argv: []string{"app"}, Count: len(nodeOfRank)}}
	w.control.Add(job.First, apps, job.LayoutOf(nodeOfRank), false)
	return w
}

func (w *world) at(when time.Time, run func()) { w.agenda = append(w.agenda, task{when, run}) }

func (w *world) scaled(limit time.Duration) time.Duration {
	return time.Duration(float64(limit) * w.slowness)
}

func (w *world) delay(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(w.scaled(limit))))
}

// within runs a task after a random delay below the limit.
func (w *world) within(limit time.Duration, run func()) { w.at(w.now.Add(w.delay(limit)), run) }

func (w *world) carry(link *time.Time, receive func()) {
	arrival := w.now.Add(w.delay(linkDelay))
	if arrival.After(*link) {
		*link = arrival
	}
	w.at(*link, receive)
}

func (w *world) run() {
	for len(w.agenda) > 0 {
		first := 0
		for i, t := range w.agenda {
			if t.at.Before(w.agenda[first].at) {
				first = i
			}
		}

		next := w.agenda[first]
		w.agenda = slices.Delete(w.agenda, first, first+1)
		w.now = next.at
		next.run()
	}
}

func (w *world) arrival(number syscall.Signal, source signals.Source) signals.Signal {
	return signals.Signal{Number: number, Source: source, At: w.now}
}

func (w *world) ask(o *observer, q question) {
	o.questions = append(o.questions, q)
	w.settle(o)
	w.at(q.by, func() { w.settle(o) })
}

func (w *world) settle(o *observer) {
	for len(o.questions) > 0 {
		q := o.questions[0]
		proven := q.proven()
		if !proven && w.now.Before(q.by) {
			return
		}
		o.questions = o.questions[1:]
		q.answer(proven)
	}
}

func (w *world) sight(o *observer, number syscall.Signal) {
	o.witnessed.Note(signals.Signal{Number: number, At: w.now})
	w.settle(o)
}

// askGroup goes on with a signal once a witness has shown whether it went to the whole group.
func (w *world) askGroup(o *observer, signal signals.Signal, skew time.Duration, next func(signals.Signal)) {
	w.ask(o, question{
		by:     signal.At.Add(skew),
		proven: func() bool { return !o.witnessed.Take(signal).IsZero() },
		answer: func(proven bool) {
			signal.ToGroup = proven
			next(signal)
		},
	})
}

// toLauncher is a signal to the launcher's process.
func (w *world) toLauncher(number syscall.Signal, source signals.Source) {
	signal := w.arrival(number, source)
	if w.terminal {
		w.askGroup(&w.launchersWitness, signal, signals.WitnessSkew, w.take)
		return
	}
	w.take(signal)
}

// toPool is the scheduler's signal to a pool whose command is the launcher.
func (w *world) toPool(number syscall.Signal) {
	signal := w.arrival(number, signals.FromScheduler)
	w.askGroup(&w.poolsWitness, signal, signals.BusyWitnessSkew, func(signal signals.Signal) {
		if !signal.ReachedCommand(true) {
			w.within(poolDelay, func() { w.toLauncher(number, signals.FromScheduler) })
		}
	})
}

func (w *world) take(signal signals.Signal) {
	if w.killed {
		return
	}
	w.carryOut(w.launcher.Take(signal))

	due := w.launcher.Deadline()
	if due.IsZero() || w.fault == neverReleases {
		return
	}
	if w.fault == releasesLate {
		due = due.Add(signals.Hold)
	}
	w.at(due, w.release)
}

func (w *world) release() {
	for _, answer := range w.launcher.Release(w.now) {
		w.carryOut(answer)
	}
	if due := w.launcher.Deadline(); !due.IsZero() {
		w.at(due, w.release)
	}
}

func (w *world) carryOut(answer signals.Answer) {
	switch answer.Effect {
	case signals.PassOn:
		w.broadcast(answer.Signal)
	case signals.Interrupt:
		w.control.Signalled(answer.At, answer.Number, answer.ToGroup)
	case signals.Evict:
		w.control.Evicted(answer.At, answer.Number, answer.Source)
	}
	w.act()
}

// act follows the launch up to its SIGKILL.
func (w *world) act() {
	for action := w.control.Next(); action != nil; action = w.control.Next() {
		stop, isStop := action.(control.Stop)
		if !isStop {
			continue
		}

		w.broadcast(signals.Signal{Number: stop.Signal, Source: stop.Source, ToGroup: stop.ToGroup})
		w.at(w.now.Add(grace), func() {
			w.control.Tick(w.now)
			w.act()
		})
	}
}

func (w *world) broadcast(order signals.Signal) {
	if w.killed {
		return
	}
	if w.fault == forgetsGroup {
		order.ToGroup = false
	}
	if w.fault == forgetsSource && order.Source == signals.FromScheduler {
		order.Source = signals.FromUser
	}

	for _, n := range w.nodes {
		w.carry(&n.down, func() {
			order.At = w.now
			w.deliver(n, n.core.Ordered(order))
		})
	}
}

// toAgent is a signal to an agent's process from a sender that no tap recognises.
func (w *world) toAgent(n *node, number syscall.Signal) {
	if signals.IsEnding(number) {
		w.carry(&n.up, func() {
			w.control.Cancel(w.now, number, false, job.Errorf("an agent was signalled"))
			w.act()
		})
	}
}

// toKeeper is the scheduler's signal to the process that it has started on a node.
func (w *world) toKeeper(n *node, number syscall.Signal) {
	relay := func(signal signals.Signal) {
		w.within(relayDelay, func() { w.fromStep(n, signal) })
	}

	signal := w.arrival(number, signals.FromStep)
	if w.tasks {
		w.askGroup(&n.tasksWitness, signal, signals.BusyWitnessSkew, relay)
		return
	}
	relay(signal)
}

func (w *world) fromStep(n *node, signal signals.Signal) {
	signal.At = w.now
	w.carry(&n.up, func() { w.take(w.arrival(signal.Number, signals.FromStep)) })
	w.deliver(n, n.core.Signalled(signal))
	if signal.Warns() && w.fault != neverWarned {
		n.orphan.Warn(w.now)
	}
}

func (w *world) deliver(n *node, d signals.Delivery) {
	if d.To == signals.Nobody {
		return
	}

	proven := func() bool {
		switch {
		case w.fault == ignoresProof:
			return false
		case d.Unless == signals.WitnessSaw:
			return !n.witness.witnessed.Take(d.Signal).IsZero()
		}
		return d.Unless == signals.AgentReached && n.reached
	}
	w.ask(&n.witness, question{by: d.By, proven: proven, answer: func(proven bool) {
		for _, r := range n.ranks {
			if !proven && d.Includes(r.inGroup) {
				w.toRank(r, d.Number)
			}
		}
	}})
}

func (w *world) toRank(r *rank, number syscall.Signal) {
	r.got = append(r.got, signals.Signal{Number: number, At: w.now})
}

func (w *world) killLauncher() {
	w.killed = true
	for _, n := range w.nodes {
		w.carry(&n.down, func() {
			n.orphan.Lose(w.now, false)
			w.checkOrphan(n)
		})
	}
}

func (w *world) checkOrphan(n *node) {
	due := n.orphan.KillAt(job.SignalRules{}, grace)
	switch {
	case due.IsZero():
	case due.After(w.now):
		w.at(due, func() { w.checkOrphan(n) })
	default:
		w.deliver(n, n.core.Ordered(w.arrival(syscall.SIGKILL, signals.FromUser)))
	}
}
