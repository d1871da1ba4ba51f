package launcher

import (
	"cmp"

	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
)

// network compares the nodes of a framework's job.
func (p planner) network(plan *job.Plan) framework.Network {
	first := plan.Layout.NodeOf(0)
	sites := []framework.Site{p.Sites[first]}
	for _, node := range plan.Used() {
		if node != first {
			sites = append(sites, p.Sites[node])
		}
	}
	return framework.NewNetwork(sites, p.command.Remote.Interface != "", p.firstEnv())
}

// admitToNetwork points each node's ranks at the network in which a framework's ranks meet.
func (p planner) admitToNetwork(plan *job.Plan) error {
	kind := p.command.Settings.Framework
	if kind == "" {
		return nil
	}

	network := p.network(plan)
	for i, node := range plan.Nodes {
		plan.Nodes[i].Added = network.Interfaces(kind, p.Sites[node.Node])
	}
	return network.Check(kind, p.firstEnv())
}

// meeting gives the variables through which a framework's ranks find rank 0.
func (p planner) meeting(plan *job.Plan) job.Env {
	if p.command.Settings.Framework == "" {
		return nil
	}

	first := plan.Layout.NodeOf(0)
	address := p.network(plan).Address(cmp.Or(p.Hostnames[first], p.Nodes[first].Name))
	return framework.Meeting(p.command.Settings, p.command.State.Series, address, p.Sites[first].Port, p.firstEnv())
}
