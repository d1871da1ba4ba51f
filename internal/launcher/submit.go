package launcher

import (
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/place"
	"tutti/internal/topo"
	"tutti/internal/wire"
)

func (l *launcher) ready(ready *wire.Ready) {
	if l.core.Ending() {
		return
	}
	spec := l.command.Spec
	plan, err := place.Plan(spec, place.Node{Name: l.hosts[0], Topology: ready.Topology})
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
	l.link.Send(&wire.Message{Launch: &wire.Launch{
		Job: job.First, Name: l.namer.Name(job.First), Spec: spec, Layout: plan.Layout, Nodes: plan.Nodes,
		Universe: max(plan.Layout.Size(), len(ready.Topology.Objects(topo.Core))),
	}})
}

// request refuses, with the reason on stderr: no MPI library shows its caller the one in a reply.
func (l *launcher) request(request *wire.Request) {
	l.sayOnce(fmt.Sprintf("%v was refused: this version of tutti does not provide it", request.Operation))
	l.link.Send(&wire.Message{Answer: &wire.Answer{Node: request.Node, Ticket: request.Ticket, Answer: job.Answer{Outcome: job.Unsupported}}})
}
