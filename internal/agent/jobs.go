package agent

import (
	"cmp"
	"context"
	"os"
	"runtime"

	"tutti/internal/agent/checks"
	"tutti/internal/agent/node"
	"tutti/internal/agent/ranks"
	"tutti/internal/agent/takeover"
	"tutti/internal/agent/tasks"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/tree/input"
	"tutti/internal/tree/wire"
)

// likelyRanks guesses this node's share before there is a plan.
func likelyRanks(setup *wire.Setup) (ranks int) {
	for _, app := range setup.Spec.Apps {
		ranks += cmp.Or(app.Count, runtime.NumCPU()*setup.Nodes)
	}
	return ranks / max(setup.Nodes, 1)
}

// prepare runs off the loop.
func (a *agent) prepare() {
	setup, env := a.setup, a.options.Env
	if setup.State.Series != "" {
		done := a.watchdog.Step("waiting for the ranks of an earlier attempt to end")
		release := succeed(setup.State.Series, setup.Node, a.parent.Close)
		a.Post(func() { a.abdicate = release })
		done()
	}

	var joinedTasks tasks.Tasks
	var prepared *node.Node
	var err error
	if setup.Traits.Tasks {
		joinedTasks, err = a.gatherTasks()
	}
	if setup.Witness {
		called := a.options.CallWitness()
		a.Post(func() { a.witness = called })
	}
	// A framework's rank picks its GPU among those of all the node's tasks.
	joinsGPUs := setup.Traits.Tasks && setup.Settings.Framework != ""
	if joinsGPUs {
		lists, joined := joinedTasks.GPULists(), *setup
		joined.Spec.Env = setup.Spec.Env.With(lists)
		setup, env = &joined, env.With(lists)
	}
	if err == nil {
		prepared, err = node.Prepare(node.Config{
			Setup: setup, OwnEnv: env, Processes: a.options.Table, Host: pmixHost{a}, Step: a.watchdog.Step,
		})
	}
	if err != nil {
		a.Post(func() {
			a.joinedTasks = joinedTasks
			a.Fault(0, err)
		})
		return
	}

	ready := prepared.Ready()
	ready.Tasks = joinedTasks.Seats()
	if joinsGPUs {
		joinedTasks.AddGPUs(ready.Tasks, prepared.Topology.GPUs)
	}
	ready.Programs = prepared.PALS.Programs(joinedTasks.Specs())
	a.Post(func() { a.prepared(prepared, joinedTasks, ready) })

	// These two are done while the launcher plans.
	prepared.PMIx()
	defer a.watchdog.Step("removing the files of dead launches")()
	prepared.RemoveDeadLaunches()
}

// gatherTasks runs off the loop. The tasks that have come are returned even with an error.
func (a *agent) gatherTasks() (tasks.Tasks, error) {
	step, err := tasks.StepIn(a.options.Env)
	if err != nil {
		return nil, err
	}

	signalled := func(order wire.Signal) { a.Post(func() { a.stepSignalled(order) }) }
	joined, err := tasks.Gather(step, a.setup.Host, a.setup.Remote.Timeout, a.departure.stopping, signalled)
	joined.ShareCPUs()
	return joined, err
}

func (a *agent) prepared(n *node.Node, joinedTasks tasks.Tasks, ready *wire.Ready) {
	a.node, a.joinedTasks = n, joinedTasks
	a.ranks = ranks.NewSet(ranks.Config{
		Host: a, Node: n, Table: a.options.Table, Tasks: joinedTasks, Inherited: a.options.Inherited,
		Step: a.watchdog.Step, Busy: &a.departure.busy, Stopping: a.departure.stopping, Proven: a.proven,
	})
	a.sampling.open(n, a.ranks, a.options.Table, a.Post)
	a.send(&wire.Message{Ready: ready})
}

func (a *agent) launch(launch *wire.Launch) {
	if launch.Takeover != nil {
		a.orphanGrace.takeover = takeover.New(takeover.Config{
			Node: a.setup.Node, Launch: launch, Orphaned: a.departure.orphaned, GivenUp: a.departure.patient.Done(),
			Scheduler: a.setup.Origin.Scheduler, Inquire: a.options.Method(a.setup).Inquire,
		})
		a.streams.takeover.Store(a.orphanGrace.takeover)
	}
	if a.ranks != nil && a.departure.phase == serving {
		a.ranks.Launch(node.LaunchAt(a.node, launch))
		a.statusRelay.open(a)
	}
}

// jobOf returns nil for a job that is not known here.
func (a *agent) jobOf(id job.ID) *ranks.Job {
	if a.ranks == nil {
		return nil
	}
	return a.ranks.Job(id)
}

func (a *agent) forget(id job.ID) {
	a.tree.Forget(id)
	a.waiting.forget(id)
	if a.ranks != nil && a.departure.phase == serving {
		a.ranks.Forget(id)
	}
}

func (a *agent) bury(dead wire.Dead) {
	a.tree.Drop(dead.Procs)
	a.waiting.failFetches(dead)
	if a.ranks != nil {
		a.ranks.Drop(dead.Procs)
	}
}

// Pump forwards one stream of a rank.
func (a *agent) Pump(proc job.Proc, pid int, stream job.Stream, file *os.File, listener ranks.Listener) {
	a.streams.pump(proc, pid, stream, file, listener)
}

// Warn tells the user.
func (a *agent) Warn(warning string) { a.send(&wire.Message{Warning: warning}) }

// Crashed tells the launcher where a rank was.
func (a *agent) Crashed(crash diagnosis.Crash) { a.send(&wire.Message{Crash: &crash}) }

// Feed passes on the launcher's stdin, if anyone here or below reads it.
func (a *agent) Feed(launch *wire.Launch, readers []input.Reader) {
	if launch.Stdin == job.NoRank || launch.StdinInherited {
		return
	}
	below, shared := a.tree.Towards(job.Proc{Job: launch.Job, Rank: launch.Stdin}), launch.Stdin == job.AllRanks
	if len(below)+len(readers) > 0 || shared {
		a.stdin.feed(readers, below, shared)
	}
}

func (a *agent) survey(question *wire.Survey) {
	found := &wire.Findings{Node: a.setup.Node, Ticket: question.Ticket, Members: a.waiting.fenceMembers()}
	if a.ranks == nil {
		a.send(&wire.Message{Findings: found})
		return
	}

	pids, prepared := a.ranks.Survey(found), a.node
	a.stdin.markBlocker(found.Ranks)
	sampled := a.sampling.forSurvey(question)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), question.Limit)
		defer cancel()
		if question.Live || question.Usage {
			addLive(ctx, sampled, found.Ranks)
		}

		switch {
		case question.Stacks, question.States:
			a.inspector.inspect(question, prepared.StackReader(), sampled, pids, found.Ranks)
		case question.BreakIn != nil:
			breakIn(*question.BreakIn, pids, found.Ranks)
		case question.Waits > 0:
			findWaits(question.Waits, pids, found.Ranks)
		case len(question.Ports) > 0:
			found.Ports = prepared.PALS.Ports.Claim(question.Ports)
		case question.Checkup:
			prepared.Examine(question.NoProgram, found)
		case len(question.Dial) > 1:
			found.Checks = checks.Reach(ctx, question.Dial, a.setup.Host)
		}
		a.Post(func() { a.send(&wire.Message{Findings: found}) })
	}()
}
