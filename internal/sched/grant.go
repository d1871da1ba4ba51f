package sched

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/trust"
)

// FindShell returns a scheduler's command from PATH, or else from a place below the scheduler's root, or nil.
func FindShell(env job.Env, root, place string, args ...string) []string {
	path, err := proc.Find(filepath.Base(place), env.Get("PATH"))
	if err != nil && filepath.IsAbs(root) {
		path, err = findBelow(root, place)
	}
	if err != nil {
		return nil
	}
	return append([]string{path}, args...)
}

func findBelow(root, place string) (string, error) {
	path, err := proc.Find(filepath.Join(root, place), "")
	if err != nil {
		return "", err
	}
	return path, trust.Around(root).Check(path)
}

// addGrants tells the routes of the allocation's nodes what the job holds there. Agents that are the
// scheduler's own tasks need none of it.
func (c *Cluster) addGrants() {
	a := c.Allocation
	if a == nil || !c.LikeLogins() {
		return
	}
	hosts := map[string]job.Host{}
	for _, host := range a.Hosts {
		hosts[host.Name] = host
	}

	for i, node := range c.Nodes {
		var parts []job.Host // this machine may be there under several names
		for _, name := range append([]string{node.Name}, node.Aliases...) {
			if host, granted := hosts[name]; granted && !slices.Contains(parts, host) {
				parts = append(parts, host)
			}
		}
		if len(parts) > 0 {
			c.Routes[i].Grant = grantOf(a, parts, node.User)
		}
	}
}

func grantOf(a *Allocation, parts []job.Host, user string) *start.Grant {
	grant := &start.Grant{}
	for _, host := range parts {
		name := strings.ToLower(host.Name)
		grant.Size += max(host.Slots*max(a.SlotSize, 1), a.CPUs[host.Name])
		grant.CPUs = grant.CPUs.Union(a.GrantedCPUs[name])
		grant.Cores = append(grant.Cores, a.GrantedCores[name]...)
	}
	if a.NodesOnly && a.SlotSize == 0 {
		grant.Size = topo.MaxCPU // nothing suggests that the job has less than whole nodes
	}
	if a.Shell != nil && user == "" {
		grant.Shell = slices.Concat(a.Shell, []string{parts[0].Name})
	}
	return grant
}

// Trespasses warns of ranks that a plan binds to cores which may be another job's. nodes have their topologies.
func (c *Cluster) Trespasses(plan *job.Plan, nodes []place.Node) []string {
	if c.Described {
		return nil
	}
	var hosts []string
	for _, here := range plan.Nodes {
		if trespasses(c.Routes[here.Node].Grant, nodes[here.Node], here.Seats) {
			hosts = append(hosts, nodes[here.Node].Name)
		}
	}
	if len(hosts) == 0 {
		return nil
	}

	const form = "the job's slots cover only part of %.100s, and %s has not said which, " +
		"so ranks may be bound to other jobs' cores (--bind-to none avoids this)"
	return []string{fmt.Sprintf(form, hostlist.Fold(hosts), c.Allocation.Scheduler.Profile().Name)}
}

func trespasses(grant *start.Grant, node place.Node, seats []job.Seat) bool {
	if grant == nil || len(grant.CPUs)+len(grant.Cores) > 0 || node.Topology.Pretend {
		return false
	}
	// A scheduler that confines the agent leaves it no more cores than it granted.
	partly := grant.Size < len(node.Topology.Objects(topo.Core))
	return partly && slices.ContainsFunc(seats, func(seat job.Seat) bool {
		return seat.Bound && seat.CPUs.Len() < len(node.Topology.CPUs)
	})
}
