package launcher

import (
	"tutti/internal/job"
	"tutti/internal/place"
	"tutti/internal/proc"
	"tutti/internal/secure"
	"tutti/internal/wire"
)

// Step is an srun step whose tasks are the ranks, and whose agents already listen.
type Step struct {
	Secret *secure.Secret
	Peers  []wire.Peer
	// Explain says why a host's agent went away, or "".
	Explain func(host string) string
}

// RunStep runs the job of a step, from its task 0. A task that never joined is returned unsaid, since the step must then be cancelled.
func RunStep(command job.Command, table *proc.Table, step Step) (int, error) {
	c := &cluster{local: -1, step: &step}
	for _, peer := range step.Peers {
		c.nodes = append(c.nodes, place.Node{Host: job.Host{Name: peer.Host, Limited: true}})
	}
	command.Stdin = job.NoRank
	failure := newLauncher(command, table, c).run(listenForSignals())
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
	for i := range l.cluster.nodes {
		node, seats := &l.cluster.nodes[i], l.intake.tasks[i]
		node.Slots = len(seats)
		for _, seat := range seats {
			nodeOf[seat.Rank] = i
		}
		plan.Nodes = append(plan.Nodes, job.NodePlan{Node: i, Seats: seats, Oversubscribed: len(seats) > len(node.Topology.CPUs)})
	}
	plan.Counts, plan.Layout = []int{size}, job.LayoutOf(nodeOf)
	return plan
}
