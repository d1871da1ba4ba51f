package launcher

import (
	"cmp"
	"slices"
	"time"

	"tutti/internal/cxi"
	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/place"
	"tutti/internal/topo"
	"tutti/internal/wire"
)

// intake is what the agents have said of their nodes.
type intake struct {
	agents, unready int
	// kinds holds one topology for each kind of node.
	kinds         map[wire.PackedTopology]*topo.Topology
	problems      map[int]map[int]*job.Failure // by node and App
	circumstances map[int]mpilib.Circumstances
	slingshot     map[int]cxi.State
	usesMPI       bool
	builds        map[int][]job.MPIBuild // by node and App
	tasks         map[int][]job.Seat
}

func (l *launcher) ready(ready *wire.Ready) {
	in := &l.intake
	if in.kinds == nil {
		in.builds = map[int][]job.MPIBuild{}
		in.slingshot, in.tasks = map[int]cxi.State{}, map[int][]job.Seat{}
		in.kinds, in.problems, in.circumstances = map[wire.PackedTopology]*topo.Topology{}, map[int]map[int]*job.Failure{}, map[int]mpilib.Circumstances{}
	}
	if in.usesMPI = in.usesMPI || ready.UsesMPI; ready.Slingshot != nil {
		in.slingshot[ready.Node] = *ready.Slingshot
	}
	if len(ready.Builds) > 0 {
		in.builds[ready.Node] = ready.Builds
	}
	if len(ready.Tasks) > 0 {
		in.tasks[ready.Node] = ready.Tasks
	}
	if in.kinds[ready.Topology] == nil {
		kind, err := ready.Topology.Unpack()
		if err != nil {
			l.fail(err)
			return
		}
		in.kinds[ready.Topology] = kind
	}
	node := &l.cluster.Nodes[ready.Node]
	node.Topology = in.kinds[ready.Topology]
	if !l.cluster.Described && ready.Hostname != node.Name {
		node.Aliases = append(node.Aliases, ready.Hostname)
	}
	if l.cluster.Described {
		for i := range l.cluster.Nodes {
			l.cluster.Nodes[i].Topology = node.Topology
		}
	} else if len(ready.Problems) > 0 {
		in.problems[ready.Node] = ready.Problems
	}
	if l.setup.Describe {
		in.circumstances[ready.Node] = ready.Circumstances
	}
	l.nodeAccounted()
}

// nodeAccounted goes on with the launch once no node is awaited.
func (l *launcher) nodeAccounted() {
	l.progressed()
	if l.intake.unready--; l.intake.unready > 0 || l.core.Ending() {
		return
	}
	l.phases.ready = time.Now()
	if l.console.setProgress(""); l.examination != nil {
		l.examine()
	} else if err := l.startFirstJob(); err != nil {
		l.fail(err)
	}
}

func (l *launcher) planFirstJob(spec job.Spec) (*job.Plan, error) {
	if l.cluster.Step != nil {
		return l.planOfStep(), nil
	}
	return place.Plan(spec, l.cluster.Nodes)
}

func (l *launcher) startFirstJob() error {
	spec := l.command.Spec
	spec.Policy = l.cluster.Adapt(spec.Policy)
	plan, err := l.planFirstJob(spec)
	if err != nil {
		return err
	}
	if l.command.Stdin >= plan.Layout.Size() {
		return job.Errorf("--stdin: there is no rank %d among %d", l.command.Stdin, plan.Layout.Size())
	}
	for _, node := range plan.Nodes {
		for i := 0; len(l.intake.problems[node.Node]) > 0 && i < len(node.Seats); i++ {
			if problem := l.intake.problems[node.Node][node.Seats[i].App]; problem != nil {
				return problem
			}
		}
	}
	if err := l.checkBuilds(plan); err != nil {
		return err
	}
	if err := l.checkSlingshot(spec, plan); err != nil {
		return err
	}
	if l.warn(plan.Warnings...); l.command.DryRun {
		l.showPlan(plan)
		return nil
	}
	if l.command.ShowBindings {
		l.console.mergers[job.Stderr].Say(l.drawPlan(plan, job.Stderr))
	}
	l.launch(spec, plan, wire.Launch{Stdin: l.command.Stdin}, false)
	l.forwardStdin()
	return nil
}

// checkBuilds refuses programs whose MPI libraries, on the nodes that will run them, cannot meet.
func (l *launcher) checkBuilds(plan *job.Plan) error {
	var first job.MPIBuild
	var firstProgram string
	for _, node := range plan.Nodes {
		builds := l.intake.builds[node.Node]
		for i := 0; len(builds) > 0 && i < len(node.Seats); i++ {
			app := node.Seats[i].App
			program := l.command.Spec.Apps[app].Argv[0]
			if first.Clashes(builds[app]) {
				return job.Clash(job.Show(firstProgram), first, job.Show(program), builds[app])
			}
			if first.Kind == "" {
				first, firstProgram = builds[app], program
			}
		}
	}
	return nil
}

// launch starts a job, first or spawned. It fills in the rest of order.
func (l *launcher) launch(spec job.Spec, plan *job.Plan, order wire.Launch, awaited bool) job.ID {
	l.jobs.last++
	id := l.jobs.last
	spec.Apps, spec.Policy.Rankfile = slices.Clone(spec.Apps), nil
	for i, count := range plan.Counts {
		spec.Apps[i].Count, spec.Apps[i].Hosts = count, nil
	}
	l.console.add(id, plan.Layout)
	l.core.Add(id, spec.Apps, plan.Layout, awaited)
	l.jobs.running[id] = &runningJob{spec: spec, nodes: plan.Nodes}
	// The universe holds at least the ranks that exist.
	order.Universe = cmp.Or(l.command.Universe, max(l.core.Live(), place.Slots(spec.Policy, l.cluster.Nodes)))
	order.Job, order.Name, order.Spec, order.Layout, order.Shares = id, l.namer.Name(id), spec, plan.Layout, wire.Shares(plan.Nodes)
	order.Hosts, order.Added = hostlist.Fold(l.cluster.Names()), l.added
	l.tree.Launch(&order)
	return id
}
