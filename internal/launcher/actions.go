package launcher

import (
	"context"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/errscan"
	"tutti/internal/launcher/spawn"
	"tutti/internal/launcher/verdict"
	"tutti/internal/runtimes/framework"
	"tutti/internal/tree/input"
	"tutti/internal/tree/wire"
)

// act carries out what the cores have decided, which may make them decide more.
func (l *launcher) act() {
	for {
		// A job is launched before control acts on anything that comes after it.
		for action := l.dynamic.Next(); action != nil; action = l.dynamic.Next() {
			l.forDynamic(action)
		}
		l.reservations.releasePending()
		action := l.core.Next()
		if action == nil {
			return
		}
		l.forRanks(action)
		l.forEnding(action)
	}
}

func (l *launcher) forDynamic(action spawn.Action) {
	tree := l.fleet.Tree
	switch a := action.(type) {
	case spawn.Answer:
		tree.Forward(&wire.Message{Answer: &a.Answer})
	case spawn.Say:
		l.messages.sayOnce(a.Lines...)
	case spawn.Warn:
		l.messages.warn(a.Warnings)
	case spawn.Share:
		l.options.Names.Ask(a)
	case spawn.Place:
		l.reservations.releasePending()
		l.placeChildren(a)
	case spawn.Grow:
		l.want(time.Now(), a.Nodes)
	case spawn.Add:
		l.addHosts(a.Hosts)
	case spawn.Fail:
		l.core.Fail(time.Now(), a.Failure)
	case spawn.Launch:
		l.messages.narrateLaunch(a.Order)
		l.reservations.launched(a.Order.Job)
		l.series.Use(a.Order.Layout)
		l.messages.Add(a.Order.Job, a.Order.Layout)
		l.core.Add(a.Order.Job, a.Order.Spec.Apps, a.Order.Layout, a.Awaited)
		a.Order.StdinInherited = l.inheritsStdin(a.Order)
		if a.Order.Job == job.First {
			sofar := Result{Hosts: l.options.Cluster.Names(), Phases: l.phases, Software: l.fleet.States.Software}
			a.Order.Takeover = l.series.takeover(sofar)
		}
		tree.Launch(a.Order)
		l.forwardStdin(a.Order)
	case spawn.Withdraw:
		l.core.Withdraw(a.Job)
		tree.Broadcast(&wire.Message{Signal: &wire.Signal{Job: a.Job, Signal: syscall.SIGKILL}})
	}
}

func (l *launcher) forRanks(action control.Action) {
	now, tree := time.Now(), l.fleet.Tree
	switch a := action.(type) {
	case control.JobStarted:
		l.dynamic.JobStarted(a.Job)
		if a.Job == job.First {
			l.phases.Started = now
			l.messages.narrate("all ranks have started")
		}
		if a.Job == job.First && l.command.Settings.Debug.Hold {
			hosts, ranks := l.options.Cluster.Names(), slices.Collect(l.core.Ranks())
			l.messages.Say(verdict.Held(l.messages.width(), l.options.Origin, hosts, ranks))
		}
	case control.JobEnded:
		l.forget(a.Job)
	case control.Announce:
		l.messages.say(a.Failure.Lines()...)
		l.messages.Say(verdict.Crash(l.crashes.takeSurvived(a.Failure)))
	case control.Bury:
		tree.Broadcast(&wire.Message{Dead: &wire.Dead{Procs: a.Procs}})
		tree.Drop(a.Procs)
		l.dynamic.Buried(a.Procs)
	case control.Collect:
		if l.options.Script != nil {
			l.tasks.workers.Go(l.collectLaunches)
		} else {
			l.collect(now, a)
		}
	case control.Stop:
		order := wire.Signal{Signal: a.Signal, Stop: true, Source: a.Source, ToGroup: a.ToGroup}
		tree.Broadcast(&wire.Message{Signal: &order})
	case control.Inquire:
		l.tasks.workers.Go(l.inquire)
	case control.RollCall:
		l.fleet.Ask(now, wire.Survey{}, control.GiveUpDelay-time.Second, func(answers map[int]*wire.Findings) {
			for node := range answers {
				l.core.Present(node)
			}
		})
	}
}

// forget reaches every owner of a job's state.
func (l *launcher) forget(id job.ID) {
	l.options.Names.Forget(id)
	l.reservations.ended(id)
	l.dynamic.JobEnded(id)
	if l.core.Ending() {
		return
	}
	l.fleet.Tree.Forget(id)
	l.fleet.Tree.Broadcast(&wire.Message{Forget: id})
	if !l.core.Blames(id) {
		l.messages.Forget(id)
	}
}

// collectLaunches runs off the loop.
func (l *launcher) collectLaunches() {
	ctx, cancel := context.WithTimeout(l.tasks.life, control.CollectLimit-wayBack/2)
	defer cancel()
	l.tasks.post(event{whereabouts: new(l.options.Script.Whereabouts(ctx))})
}

// launchesCollected turns to the script's own processes if it has no launch.
func (l *launcher) launchesCollected(now time.Time, whereabouts string) {
	switch {
	case !l.core.Collecting():
	case whereabouts == "":
		l.collect(now, control.Collect{})
	default:
		l.messages.Say(verdict.LaunchesAtTimeLimit(whereabouts))
		l.core.Collected(now)
	}
}

func (l *launcher) collect(now time.Time, why control.Collect) {
	collected := func(answers map[int]*wire.Findings) { l.collected(why, answers) }
	l.fleet.Ask(now, wire.Survey{Stacks: true, Limit: askLimit}, control.CollectLimit-wayBack/2, collected)
}

func (l *launcher) collected(why control.Collect, answers map[int]*wire.Findings) {
	if !l.core.Collecting() {
		return
	}
	if why.Idle {
		l.messages.Say(l.snapshot(answers).WhenIdle())
	} else {
		l.messages.Say(l.snapshot(answers).AtTimeLimit())
	}
	l.core.Collected(time.Now())
}

func (l *launcher) forEnding(action control.Action) {
	switch a := action.(type) {
	case control.ShutDown:
		l.phases.Finished = time.Now()
		l.messages.Progress("")
		l.messages.narrate("no rank is left to wait for")
		l.fleet.ShutDown(wire.Shutdown{Failed: a.Failed, Hurried: a.Hurried, Grace: a.Grace})
	case control.CutLinks:
		if a.Overdue {
			l.core.Unfinished(l.fleet.Tree.Remaining())
		}
		l.fleet.Tree.Close()
	case control.Drain:
		l.messages.Drain()
	case control.Summarise:
		if l.command.ShowExits && !l.growth.again {
			l.messages.say(verdict.Exits(l.core.Ranks())...)
		}
	case control.Explain:
		l.core.Explained(l.options.Method.Explain(a.Host), l.options.Method.Killed())
	case control.Verdict:
		l.giveVerdict()
	case control.Flush:
		result := l.core.Result()
		l.messages.Say(verdict.Crash(l.crashes.take(result.Failure))) // it may have come after the verdict
		l.messages.sayFolded(result.Failure)
		l.messages.say(verdict.Postscript(result)...)
		l.giveSummary()
		l.messages.narratePhases(l.phases)
		l.messages.Flush()
	case control.Exit:
		l.exit = new(l.core.Result())
	}
}

func (l *launcher) giveSummary() {
	if l.command.Settings.Debug.Summary {
		l.profile = l.summary.conclude(l.phases, l.options.Cluster.Names())
	}
	if l.profile != nil {
		l.messages.say(l.profile.Summary.Lines()...)
	}
}

func (l *launcher) giveVerdict() {
	result := l.core.Result()
	if result.Failure.Eviction != "" && l.command.Strictness.SparesEvicted {
		return
	}

	v := l.gatherEvidence()
	if l.options.Script != nil {
		v = v.OfScript()
		l.core.Restate(*v.Failure)
	}

	l.verdict = v.Text(0)
	said, restarts := l.series.judge(v.Result, l.lost)
	switch {
	case !restarts:
		l.messages.Say(v.Text(l.messages.width()))
	case !l.series.stdin.PromiseReplay():
		l.series.Waive()
		l.messages.Say(v.Text(l.messages.width()))
		l.messages.say(verdict.NoReplay(input.MaxReplay))
	default:
		l.messages.Say(verdict.Format(l.messages.width(), said) + verdict.Crash(v.Crash))
	}
}

// gatherEvidence also restates the failure by what the ranks have printed.
func (l *launcher) gatherEvidence() verdict.Verdict {
	v := verdict.Verdict{Result: l.core.Result(), Ranks: l.core.Ranks(), Labelled: l.command.Output.Label != ""}
	l.messages.Consult(func(s *errscan.Scanner) { v.Exceptions, v.Raised = s.Exceptions(), verdict.RaisedBy(v.Ranks, s) })

	if instigator, found := v.Instigator(); found {
		l.core.Reblame(instigator, "raised an exception")
		v.Result = l.core.Result()
	}

	culprit := v.Failure.Proc
	v.Diagnosis, v.Crash = l.messages.Diagnosis(culprit), l.crashes.take(v.Failure)
	if culprit == nil {
		return v
	}

	v.LastWords = l.messages.LastWords(*culprit)
	l.messages.Consult(func(s *errscan.Scanner) { v.Abort = s.AbortOf(*culprit) })
	l.core.Restate(verdict.Sharpen(v.WithException(l.command.Settings.Framework), v.Abort))
	v.Result = l.core.Result()
	return v
}

// markReflex marks the failure of a rank that has said that it lost a connection.
func (l *launcher) markReflex(event job.Event) job.Event {
	if event.Kind == job.Exited && (event.Code != 0 || event.Signal != 0) {
		l.messages.Consult(func(s *errscan.Scanner) { event.Reflex = s.ExceptionOf(event.Proc).Loss != framework.NoLoss })
	}
	return event
}

// inheritsStdin reports whether the only reader of stdin is local, and so can have the descriptor itself.
func (l *launcher) inheritsStdin(order *wire.Launch) bool {
	if order.Stdin == job.NoRank || order.Stdin == job.AllRanks || !l.series.stdin.Inheritable() {
		return false
	}
	return l.options.Cluster.Routes[order.Layout.NodeOf(order.Stdin)].Direct
}

func (l *launcher) forwardStdin(order *wire.Launch) {
	if order.Stdin == job.NoRank || order.StdinInherited {
		return
	}
	readers := job.Proc{Job: order.Job, Rank: order.Stdin}
	links := l.fleet.Tree.Towards(readers)
	l.tasks.workers.Go(func() {
		err := forward(l.tasks.life, l.series.stdin, readers, links)
		if err != nil {
			l.tasks.post(event{failure: job.Errorf("cannot read the job's stdin: %v", err)})
		}
	})
}
