package launcher

import (
	"tutti/internal/alloc"
	"tutti/internal/job"
	"tutti/internal/place"
	"tutti/internal/proc"
	"tutti/internal/terminal"
)

// RunStep runs the job of a step, from its task 0. A task that never joined is returned unsaid, since the step must then be cancelled.
func RunStep(command job.Command, table *proc.Table, step alloc.Step) (int, error) {
	c := &alloc.Cluster{Local: -1, Step: &step}
	for _, peer := range step.Peers {
		c.Nodes = append(c.Nodes, place.Node{Host: job.Host{Name: peer.Host, Limited: true}})
	}
	command.Stdin = job.NoRank
	failure := newLauncher(command, table, c).run(terminal.Listen())
	if failure == nil {
		return 0, nil
	}
	if failure.Cause == job.CauseNoJoin {
		return failure.Status, failure
	}
	return failure.Status, nil
}

// planOfStep is Slurm's own placement.
func (l *launcher) planOfStep() *job.Plan {
	plan, size := &job.Plan{Policy: "as srun placed and bound its tasks"}, 0
	for _, seats := range l.intake.tasks {
		size += len(seats)
	}
	nodeOf := make([]int, size)
	for i := range l.cluster.Nodes {
		node, seats := &l.cluster.Nodes[i], l.intake.tasks[i]
		node.Slots = len(seats)
		for _, seat := range seats {
			nodeOf[seat.Rank] = i
		}
		plan.Nodes = append(plan.Nodes, job.NodePlan{Node: i, Seats: seats, Oversubscribed: len(seats) > len(node.Topology.CPUs)})
	}
	plan.Counts, plan.Layout = []int{size}, job.LayoutOf(nodeOf)
	return plan
}
