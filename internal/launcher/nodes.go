package launcher

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/launcher/spawn"
	"tutti/internal/tree/output"
)

// growth is how a launch comes by its nodes. It asks for those that a plan lacks, and plans again.
type growth struct {
	// awaiting is true while it waits for a wave, and begun once the first job has its plan.
	awaiting, begun bool
	// asked holds all that the first job has asked for. again means that those are to be started anew, in one wave.
	asked place.Lacking
	again bool
	// known is what an earlier round has found to be wanted. Nothing starts before opensAt, which is zero after that.
	known   place.Lacking
	opensAt time.Time
}

func (l *launcher) openIfDue(now time.Time) {
	if l.growth.opensAt.IsZero() || now.Before(l.growth.opensAt) {
		return
	}
	l.growth.opensAt = time.Time{}
	if !l.core.Ending() {
		l.openWith(now, l.growth.known)
	}
}

// openWith starts the nodes that are known to be wanted, or else finds out which are.
func (l *launcher) openWith(now time.Time, known place.Lacking) {
	for _, node := range l.series.Lost {
		l.fleet.States.Forgo(now, []int{node}, job.Errorf("%s has been lost", l.options.Cluster.Nodes[node].Name))
	}

	switch {
	case len(l.options.Cluster.Routes) == 1 && len(l.series.Lost) == 0 || l.options.Method.Traits().Tasks:
		l.growth.awaiting = true
		l.fleet.WantAll(now)
	case len(known.Sure) > 0:
		l.ask(now, known)
	default:
		l.planFirst()
	}
}

// ask starts nodes for the first job.
func (l *launcher) ask(now time.Time, lacking place.Lacking) {
	failure := l.fleet.States.Need(lacking.Sure)
	if failure != nil {
		l.core.Fail(now, failure)
		return
	}

	asked := &l.growth.asked
	hasWave := len(asked.Sure) > 0
	asked.Sure, asked.Likely = append(asked.Sure, lacking.Sure...), append(asked.Likely, lacking.Likely...)
	if hasWave && l.options.Method.Traits().Whole {
		l.growth.again = true
		l.core.Conclude(now)
		return
	}
	l.want(now, slices.Concat(lacking.Sure, lacking.Likely))
}

// beginWithoutSteps ends this round, and has the next one start the launcher's own node directly.
func (l *launcher) beginWithoutSteps(now time.Time) {
	scheduler := l.options.Method.Traits().Scheduler
	l.messages.narrate(scheduler + " allows the job no further step; starting this node's ranks directly")
	next := &l.series.options
	next.Cluster, next.Method, next.Stepless = l.options.Stepless.Cluster, l.options.Stepless.Method, nil

	l.growth.again, l.growth.asked = true, place.Lacking{}
	l.core.Conclude(now)
}

func (l *launcher) want(now time.Time, nodes []int) {
	l.growth.awaiting = true
	l.fleet.Want(now, nodes)
}

// addHosts reaches every owner of a list of them. No plan is being made meanwhile.
func (l *launcher) addHosts(hosts []job.Host) {
	l.fleet.Add(hosts)
	names := l.options.Cluster.Names()
	l.core.SetHosts(names)
	l.messages.SetHosts(names)
	l.dynamic.Grown()
}

// NodeReady has a job planned once no node is awaited.
func (l *launcher) NodeReady(now time.Time) {
	l.startUp.progressed(now)
	awaited, wanted := l.fleet.States.Count()
	if awaited > 0 || !l.growth.awaiting {
		return
	}
	l.growth.awaiting = false

	switch {
	case l.growth.begun:
		l.dynamic.Grown()
	case l.core.Ending():
	case len(l.fleet.States.Slingshot) > 0 && l.needsOneWave(wanted):
		l.ask(now, place.Lacking{Likely: l.series.survivors()})
	default:
		l.phases.Ready = now
		l.messages.Progress("")
		l.planFirst()
	}
}

func (l *launcher) needsOneWave(wanted int) bool {
	maySpawn := l.command.Settings.Disabled&job.CanSpawn == 0
	return l.options.Method.Traits().NeedsOneWave(wanted, len(l.series.survivors()), maySpawn)
}

func (l *launcher) planner() planner {
	s := l.series
	taskCommand := l.options.Method.Traits().TaskCommand
	return planner{l.command, l.options.Cluster, taskCommand, l.fleet.States.Facts, s.sharedNodes, s.Plan, s.Lost}
}

func (l *launcher) planFirst() {
	planner := l.planner()
	stdout, stderr := 0, l.messages.width()
	if size := l.options.Terminal.Size; size != nil {
		stdout = int(size.Columns)
	}
	attempt := len(l.series.Attempts)
	l.tasks.workers.Go(func() {
		first := planner.plan(stdout, stderr)
		if first.err == nil && !planner.command.DryRun {
			logs := output.NewLogs(planner.command.Settings.Torchrun, attempt, first.Plan.Layout)
			first.err = cmp.Or(l.messages.Claim(job.First, first.Plan.Layout), l.messages.SortBy(logs))
		}
		l.tasks.post(event{planned: first})
	})
}

// begin starts the first job, or for a dry run shows it.
func (l *launcher) begin(now time.Time, first *firstJob) {
	if l.core.Ending() {
		return
	}
	if lacking, is := errors.AsType[*place.Lacking](first.err); is {
		if l.options.Cluster.Slingshot && l.needsOneWave(len(lacking.Sure)) {
			lacking.Likely = l.series.survivors()
		}
		l.ask(now, *lacking)
		return
	}

	l.messages.warn(first.warnings)
	if first.err != nil {
		l.core.Fail(now, job.AsFailure(first.err))
		return
	}
	failure := l.fleet.States.Need(first.needs)
	switch {
	case failure != nil:
		l.core.Fail(now, failure)
	case l.command.DryRun:
		l.messages.Print(job.Stdout, first.print)
		l.core.Conclude(now)
	case first.PALS != nil:
		newPortSearch(l, first).ask(now)
	default:
		l.launchFirst(first)
	}
}

func (l *launcher) launchFirst(first *firstJob) {
	l.growth.begun = true
	l.series.Begin(first.Plan)
	l.messages.Say(first.bindings)
	l.dynamic.Begin(first.First)
}

// placeChildren plans a spawn off the loop.
func (l *launcher) placeChildren(order spawn.Place) {
	planner := l.planner()
	var others []int
	if len(planner.Slingshot) > 0 {
		others = l.fleet.States.Needed()
	}

	l.tasks.workers.Go(func() {
		var reserved Reservation
		plan, err := planner.sharedNodes.besideChildren(order, func(order spawn.Place) (plan *job.Plan, err error) {
			plan, reserved, err = l.options.Allocator.PlanSpawn(l.tasks.life, order)
			return plan, err
		})
		if err == nil && others != nil {
			err = planner.admitChildren(plan, others)
		}
		l.tasks.post(event{placed: &placement{plan, reserved, err}})
	})
}
