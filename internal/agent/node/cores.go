package node

import (
	"slices"

	"tutti/internal/job/topo"
	"tutti/internal/start"
)

// grantedCPUs returns the CPUs that a scheduler has named on a whole node, and nothing if it has named none.
func grantedCPUs(grant *start.Grant, whole *topo.Topology) topo.Set {
	if grant == nil {
		return nil
	}
	cpus := slices.Clone(grant.CPUs)
	packages := whole.Objects(topo.Package)
	if len(packages) == 0 {
		packages = [][]topo.CPU{whole.CPUs}
	}

	for p, members := range packages {
		for c, threads := range whole.Restrict(topo.IDs(members)).Objects(topo.Core) {
			if slices.Contains(grant.Cores, start.GrantedCore{Package: p, Core: c}) {
				for _, thread := range threads {
					cpus.Add(thread.ID)
				}
			}
		}
	}
	return cpus
}

// withinGrant narrows the part of a node that the agent may use to the cores that the scheduler named.
// If those are none of it, the scheduler has confined the agent in some way of its own, or counts differently.
func withinGrant(grant *start.Grant, whole, allowed *topo.Topology) (_ *topo.Topology, warnings []string) {
	if grant == nil || len(grant.CPUs)+len(grant.Cores) == 0 {
		return allowed, nil
	}
	// In a cpuset hwloc shows only the granted cores, and so numbers them anew.
	if len(grant.Cores) >= len(whole.Objects(topo.Core)) {
		return allowed, nil
	}

	granted := allowed.Restrict(grantedCPUs(grant, whole))
	if len(granted.CPUs) == 0 {
		return allowed, []string{"the cores that the scheduler named are not among those that tutti may use (CPUs " +
			allowed.All().String() + "), so it uses those"}
	}
	return granted, nil
}
