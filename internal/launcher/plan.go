package launcher

import (
	"cmp"
	"io"
	"slices"

	"tutti/internal/hw/slingshot"
	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/nodestate"
	"tutti/internal/launcher/picture"
	"tutti/internal/launcher/spawn"
	"tutti/internal/launcher/verdict"
	"tutti/internal/runtimes/pals"
	"tutti/internal/sched"
)

// firstJob is the plan for the job of the command line, or why there is none.
type firstJob struct {
	spawn.First
	// needs lists the nodes whose agents it cannot do without.
	needs    []int
	warnings []string
	err      error
	// print writes what a dry run shows, and bindings is the same for --report-bindings, or "".
	print    func(io.Writer) error
	bindings string
}

// planner works off the loop, from values that no longer change.
type planner struct {
	command job.Command
	cluster *sched.Cluster
	// taskCommand names what has started the ranks, if they are tasks of the scheduler.
	taskCommand string
	nodestate.Facts
	sharedNodes *sharedNodes
	// earlier is the plan of the last attempt, or nil, and lost lists the nodes to leave out.
	earlier *job.Plan
	lost    []int
}

// plan takes the widths of stdout and stderr, for drawings.
func (p planner) plan(stdout, stderr int) *firstJob {
	first := &firstJob{First: spawn.First{Spec: p.command.Spec, Stdin: p.command.Stdin}}
	first.Spec.Policy = p.cluster.Adapt(first.Spec.Policy)
	first.Spec.Policy.SpreadsGPUs = p.command.Settings.Framework != ""
	first.Plan, first.err = p.place(first.Spec)
	first.Spec = p.sharedNodes.named(first.Spec)
	first.err = p.cluster.ExplainSlots(p.command, first.err)
	if first.err == nil {
		first.err = cmp.Or(p.check(first.Plan), p.cluster.CheckGPUs(first.Plan, p.Nodes))
	}
	if first.err == nil {
		first.Added, first.warnings, first.err = p.admitToFabric(first.Plan)
	}
	if first.err == nil {
		first.err = p.admitToPALS(first)
	}
	if first.err == nil {
		first.err = p.admitToGPUs(first)
	}
	if first.err == nil {
		first.err = p.admitToNetwork(first.Plan)
	}
	if first.err != nil {
		return first
	}
	first.Added = append(first.Added, p.meeting(first.Plan)...)
	first.warnings = slices.Concat(
		p.cluster.Shortfalls(), first.warnings, p.WarningsFor(first.Plan),
		p.cluster.Trespasses(first.Plan, p.Nodes), first.Plan.Warnings,
	)

	if !p.cluster.Described {
		first.needs = first.Plan.Used()
	}

	shown := p.describe(first.Plan)
	shown.Meeting = append(shown.Meeting, first.PALS.Described()...)
	first.print = shown.WriteJSON
	if !p.command.JSON {
		first.print = func(to io.Writer) error {
			_, err := io.WriteString(to, shown.Text(stdout))
			return err
		}
	}
	if p.command.ShowBindings && !p.command.DryRun {
		first.bindings = shown.Text(stderr)
	}
	return first
}

// place keeps the scheduler's own placement where its tasks run the ranks.
func (p planner) place(spec job.Spec) (*job.Plan, error) {
	if len(p.Tasks) == 0 {
		return p.sharedNodes.beside(spec, p.Nodes, func(nodes []place.Node) (*job.Plan, error) {
			return p.placeOn(spec, nodes)
		})
	}

	size := 0
	for _, seats := range p.Tasks {
		size += len(seats)
	}
	plan := &job.Plan{Policy: "as " + p.taskCommand + " placed and bound its tasks", Counts: []int{size}}
	nodeOf := make([]int, size)
	for i, node := range p.Nodes {
		seats := p.Tasks[i]
		for _, seat := range seats {
			nodeOf[seat.Rank] = i
		}
		crowded := len(seats) > len(node.Topology.CPUs)
		plan.Nodes = append(plan.Nodes, job.NodePlan{Node: i, Seats: seats, Oversubscribed: crowded})
	}
	plan.Layout = job.LayoutOf(nodeOf)
	return plan, nil
}

func (p planner) placeOn(spec job.Spec, nodes []place.Node) (*job.Plan, error) {
	if p.earlier != nil {
		return place.Replan(spec, nodes, p.earlier, p.lost)
	}
	if len(p.lost) == 0 {
		return place.PlanInOrder(spec, nodes, p.cluster.Order(p.command))
	}

	nodes = slices.Clone(nodes)
	for _, node := range p.lost {
		nodes[node].Spare = true
	}
	return place.Plan(spec, nodes)
}

// check finds what would keep a plan's programs from starting on their nodes, or from meeting.
func (p planner) check(plan *job.Plan) error {
	if size := plan.Layout.Size(); p.command.Stdin >= size {
		return job.Errorf("--stdin: there is no rank %d among %d", p.command.Stdin, size)
	}
	debug := p.command.Settings.Debug
	if size := plan.Layout.Size(); debug.LastToolRank() >= size {
		return job.Errorf("--wrap: there is no rank %d among %d", debug.LastToolRank(), size)
	}
	if len(p.Tasks) > 0 && debug.IdleTimeout > 0 && len(debug.Watch) == 0 {
		return job.Errorf("--idle-timeout: under %s, tutti does not see the ranks' output", p.taskCommand).
			Advise("name the job's output file with --watch")
	}

	if len(p.Tasks) > 0 && p.command.Settings.MaxRestarts > 0 {
		return job.Errorf("--max-restarts: tutti cannot start %s's tasks again", p.taskCommand).
			Advise("run tutti without %s", p.taskCommand)
	}

	for _, node := range plan.Nodes {
		problems := p.Problems[node.Node]
		for i := 0; len(problems) > 0 && i < len(node.Seats); i++ {
			if problem := problems[node.Seats[i].App]; problem != nil {
				return withSlip(*problem, p.command.Spec.Apps[node.Seats[i].App])
			}
		}
	}
	return p.checkBuilds(plan)
}

// withSlip blames the command line only once its program has turned out not to exist.
func withSlip(problem job.Failure, app job.App) *job.Failure {
	if problem.Status == job.StatusNotFound && app.Slip != "" {
		problem.Advice = app.Slip
	}
	return &problem
}

func (p planner) checkBuilds(plan *job.Plan) error {
	var first job.MPIBuild
	var firstProgram string
	for _, node := range plan.Nodes {
		builds := p.Builds[node.Node]
		for i := 0; len(builds) > 0 && i < len(node.Seats); i++ {
			app := node.Seats[i].App
			program := p.command.Spec.Apps[app].Argv[0]
			if first.Clashes(builds[app]) {
				return job.Clash(wording.Show(firstProgram), first, wording.Show(program), builds[app])
			}
			if first.Kind == "" {
				first, firstProgram = builds[app], program
			}
		}
	}
	return nil
}

func (p planner) firstEnv() job.Env {
	return slices.Concat(p.command.Spec.Env, p.command.Spec.Apps[0].Env)
}

func (p planner) admitToPALS(first *firstJob) error {
	request := pals.Request{
		Settings: p.command.Settings, Policy: first.Spec.Policy, TaskCPUs: p.cluster.TaskCPUs,
		Plan: first.Plan, Names: p.cluster.Names(), Hostnames: p.Hostnames, Programs: p.Programs,
	}
	admitted, warnings, err := request.Admit()
	first.PALS, first.warnings = admitted, append(first.warnings, warnings...)
	return err
}

func (p planner) checksFabric() bool {
	return p.command.Settings.Slingshot.Mode == job.SlingshotChecked && !p.cluster.Described
}

func (p planner) fabricOf(nodes []int) slingshot.Fabric {
	all := slingshot.Fabric{
		Hosts: p.cluster.Names(), States: p.Slingshot, JobVNI: p.command.Settings.Slingshot.JobVNI,
		Sources: p.cluster.NodeRules.VNISources,
	}
	return all.Among(nodes)
}

func (p planner) admitToFabric(plan *job.Plan) (added job.Env, warnings []string, err error) {
	if !p.checksFabric() {
		return nil, nil, nil
	}
	return p.fabricOf(plan.Used()).Admit(slingshot.Need{Env: p.firstEnv(), Nodes: len(plan.Nodes), UsesMPI: p.UsesMPI})
}

// admitChildren checks that a spawn's nodes are on the network of those that have had ranks.
func (p planner) admitChildren(plan *job.Plan, others []int) error {
	if !p.checksFabric() {
		return nil
	}
	nodes := slices.Concat(others, plan.Used())
	slices.Sort(nodes)
	return p.fabricOf(slices.Compact(nodes)).Agree()
}

func (p planner) describe(plan *job.Plan) verdict.Plan {
	view := picture.View{Plan: plan, Hosts: p.cluster.Names()}
	for _, node := range p.Nodes {
		view.Topologies = append(view.Topologies, node.Topology)
	}

	speaker := plan.Nodes[0].Node
	if p.cluster.Described {
		speaker = 0
	}
	return verdict.Plan{
		View: view, Dialect: p.command.Dialect, Circumstances: p.Circumstances[speaker], Env: p.firstEnv(),
		Framework: p.command.Settings.Framework, Meeting: p.meeting(plan), Given: p.command.Given,
	}
}
