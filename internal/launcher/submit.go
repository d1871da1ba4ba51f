package launcher

import (
	"fmt"
	"slices"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/place"
	"tutti/internal/wire"
)

func (l *launcher) ready(ready *wire.Ready) {
	if l.topologies[ready.Node] == nil {
		l.topologies[ready.Node] = ready.Topology
		if l.unready--; l.unready == 0 && !l.core.Ending() {
			l.submit(l.command.Spec)
		}
	}
}

func (l *launcher) submit(spec job.Spec) {
	nodes := l.cluster.placeable(l.topologies)
	plan, err := place.Plan(spec, nodes)
	if err != nil {
		l.fail(err)
		return
	}
	for _, warning := range plan.Warnings {
		l.sayOnce("warning: " + warning)
	}
	spec.Apps = slices.Clone(spec.Apps)
	for i, count := range plan.Counts {
		spec.Apps[i].Count = count
	}
	l.layouts[job.First] = plan.Layout
	l.core.Add(job.First, spec.Apps, plan.Layout)
	l.tree.Launch(&wire.Launch{
		Job: job.First, Name: l.namer.Name(job.First), Spec: spec, Layout: plan.Layout, Nodes: plan.Nodes,
		Hosts: hostlist.Fold(l.cluster.names()), Universe: max(plan.Layout.Size(), place.Slots(nodes)), Stdin: l.command.Stdin,
	})
	l.forwardStdin()
}

// request refuses, with the reason on stderr: no MPI library shows its caller the one in a reply.
func (l *launcher) request(request *wire.Request) {
	l.sayOnce(fmt.Sprintf("%v was refused: this version of tutti does not provide it", request.Operation))
	l.tree.Forward(&wire.Message{Answer: &wire.Answer{Node: request.Node, Ticket: request.Ticket, Answer: job.Answer{Outcome: job.Unsupported}}})
}
