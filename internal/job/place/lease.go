package place

import (
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
)

// DemandOf says what a job needs of a pool. hosts are those that the user named for all its programs.
func DemandOf(spec job.Spec, hosts []job.Host) leasing.Demand {
	r := resolve(spec.Policy)
	each := leasing.Need{
		Cores: max(r.Share.Size, r.Map.PE, 1), GPUs: r.GPUsPerRank, AllGPUs: r.AllGPUs || len(r.GPULists) > 0,
		Memory: r.MemoryPerRank, PerNode: r.PerNode, PerObject: r.Map.Per, Level: r.Map.Level,
		// All but the first name CPUs, or count objects, of a node as it is.
		Whole:    r.Exclusive || !r.avoidsOthers() || len(r.Excluded) > 0 || r.Map.Per > 0,
		AllNodes: len(r.Rankfile) > 0,
	}
	if r.leavesRoomForThreads() {
		each.Threads = slices.Max(append(ompThreads(spec), 0))
	}
	needOf := func(apps []job.App, hosts []job.Host) leasing.Need {
		need := each
		need.Ranks = r.ranksOf(apps)
		for _, host := range hosts {
			if host.Bare && need.Ranks > 0 || r.patterned() {
				host.Slots = 0
			}
			need.Hosts = append(need.Hosts, host)
		}
		return need
	}

	demand := leasing.Demand{Shrinks: r.Oversubscribe}
	if !slices.ContainsFunc(spec.Apps, func(app job.App) bool { return len(app.Hosts) > 0 }) {
		demand.Needs = []leasing.Need{needOf(spec.Apps, hosts)}
		return demand
	}
	for i, app := range spec.Apps {
		if len(app.Hosts) == 0 {
			app.Hosts = hosts
		}
		demand.Needs = append(demand.Needs, needOf(spec.Apps[i:i+1], app.Hosts))
	}
	return demand
}

// Confine returns a job and a pool's nodes, so changed that a plan uses just what a lease gives.
func Confine(spec job.Spec, nodes []Node, lease leasing.Lease) (job.Spec, []Node) {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		node := &nodes[i]
		node.Spare, node.Limited, node.Slots, node.Part, node.Running = true, true, 0, nil, nil
	}
	for _, part := range slices.Concat(lease.Parts...) {
		node := &nodes[part.Node]
		if node.Part != nil {
			part.CPUs, part.GPUs = part.CPUs.Union(node.Part.CPUs), part.GPUs.Union(node.Part.GPUs)
			part.SpareGPUs = part.SpareGPUs.Union(node.Part.SpareGPUs)
			part.Memory += node.Part.Memory
		}
		node.Spare, node.Slots, node.Part = false, node.Slots+part.Ranks, &part
	}

	spec.Policy = spec.Policy.With(lease.Defaults)
	spec.Apps = slices.Clone(spec.Apps)
	for i := range spec.Apps {
		spec.Apps[i].Hosts = nil
		if len(lease.Parts) == 1 {
			continue
		}
		for _, part := range lease.Parts[i] {
			spec.Apps[i].Hosts = append(spec.Apps[i].Hosts, job.Host{Name: nodes[part.Node].Name, Slots: part.Ranks})
		}
	}
	return spec, nodes
}

// usable is the node's topology, less what its Part leaves out. GPUs that the user lists are the whole node's.
func (n *Node) usable(listsGPUs bool) *topo.Topology {
	if n.Part == nil || n.Topology == nil {
		return n.Topology
	}
	part := n.Topology.Restrict(n.Part.CPUs)
	part.Quota = 0
	if listsGPUs {
		return part
	}
	part.GPUs = slices.DeleteFunc(slices.Clone(part.GPUs), func(gpu topo.Device) bool { return !n.Part.GPUs.Has(gpu.Index) })
	return part
}

// inWholeNode turns positions among the GPUs of a Part into positions among the node's.
func (t *target) inWholeNode(gpus []int) (positions []int) {
	if t.Part == nil {
		return gpus
	}
	for _, i := range gpus {
		same := func(gpu topo.Device) bool { return gpu.Index == t.machine.GPUs[i].Index }
		positions = append(positions, slices.IndexFunc(t.Topology.GPUs, same))
	}
	return positions
}
