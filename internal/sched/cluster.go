package sched

import (
	"context"
	"slices"
	"strings"
	"time"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
)

// Cluster is the nodes that a launch may use.
type Cluster struct {
	Nodes  []place.Node
	Routes []start.Route
	// Method is the one by which the routes are to be followed. It is never Automatic.
	Method job.Method
	// Allocation is nil outside any.
	Allocation *Allocation
	// Described means that the nodes are only planned for: one local agent builds the topology of them all.
	Described bool
	// Slingshot means that the launcher has such a NIC or its credentials, and that the scheduler starts the agents.
	Slingshot bool
	// Open means that a spawn may add hosts, which it may not to an allocation.
	Open bool
	// TaskCPUs is what each of the scheduler's tasks has asked for, if those are the ranks and it is known.
	TaskCPUs int
	// TaskGPUs is how many GPUs those on rank 0's node have together, if that is known.
	TaskGPUs int
	// NodeRules are those of all the schedulers that tutti knows.
	NodeRules start.NodeRules

	// divided is the most ranks among which a node's only task is divided, as far as the command says, or 0.
	divided int
}

// OfRoutes returns the cluster of nodes whose slots only their agents know.
func OfRoutes(routes []start.Route, method job.Method) *Cluster {
	c := &Cluster{Routes: routes, Method: method}
	for _, route := range routes {
		c.Nodes = append(c.Nodes, place.Node{Host: job.Host{Name: route.Host, Limited: true}})
	}
	return c
}

// FindCluster merges the hosts that a command names with the allocation in which it runs. If ctx ends, it kills the
// scheduler's commands and returns the context's cause.
func (l List) FindCluster(ctx context.Context, command job.Command, processes proc.Starter) (*Cluster, error) {
	c := &Cluster{Described: IsDescribed(command), NodeRules: l.NodeRulesIn(command.Spec.Env)}
	var err error
	if command.Method != job.LocalOnly && !command.IgnoresAllocation {
		c.Allocation, err = l.Find(ctx, command, processes)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = l.complete(c, command)
	}
	if err != nil {
		c.ReleaseAfter(job.AsFailure(err))
		return nil, err
	}
	return c, nil
}

// complete gives a cluster that has only its allocation a method, nodes and routes.
func (l List) complete(c *Cluster, command job.Command) error {
	c.Method = c.chooseMethod()
	asked := l.first(func(s Scheduler) bool { return s.Profile().Method == command.Method })
	if command.Method != job.Automatic && asked != nil && c.Method != command.Method && !c.Described {
		return asked.Profile().Unavailable
	}
	err := c.findNodes(command)
	if err != nil {
		return err
	}

	c.findRoutes()
	c.divideTasks(command)
	maySpawn := command.Settings.Disabled&job.CanSpawn == 0
	c.Open = maySpawn && c.Allocation == nil && !c.Described && command.Method != job.LocalOnly
	c.Slingshot = c.ByScheduler() && (command.Spec.Env.Has("SLINGSHOT_VNIS") || len(cxi.NICs()) > 0)
	if command.Method == job.LocalOnly && c.Method != job.LocalOnly {
		return job.Errorf("--launcher local cannot start ranks on other hosts").
			Advise("drop that flag, or the host list")
	}
	return nil
}

// IsDescribed reports whether a launch only plans for nodes that the user has described, and so asks no controller.
func IsDescribed(command job.Command) bool {
	return command.DryRun && command.Settings.Topology.Machine.Given()
}

// chooseMethod gives SSH also where the nodes will turn out to be only this machine.
func (c *Cluster) chooseMethod() job.Method {
	switch {
	case c.Described:
		return job.LocalOnly
	case c.Allocation != nil && c.Allocation.StartsAgents:
		return c.Allocation.Scheduler.Profile().Method
	}
	return job.SSH
}

// ByScheduler reports whether the allocation's scheduler starts the agents.
func (c *Cluster) ByScheduler() bool {
	return c.Allocation != nil && c.Method == c.Allocation.Scheduler.Profile().Method
}

// LikeLogins reports whether other nodes' agents start through a remote shell, or through what stands in for one.
func (c *Cluster) LikeLogins() bool {
	return c.Method == job.SSH || c.ByScheduler() && c.Allocation.LikeLogin
}

// Withdrawn lists the hosts that the allocation no longer has.
func (c *Cluster) Withdrawn(ctx context.Context, config start.Config) []string {
	if c.Allocation == nil {
		return nil
	}
	return c.Allocation.Scheduler.Withdrawn(ctx, config)
}

// End asks when the allocation reaches its time limit. It gives zero if there is none.
func (c *Cluster) End(ctx context.Context, config start.Config) (time.Time, error) {
	if c.Allocation == nil {
		return time.Time{}, nil
	}
	return c.Allocation.Scheduler.End(ctx, config)
}

func (c *Cluster) findRoutes() {
	if c.Described {
		c.Routes = []start.Route{{Host: hostaddr.Hostname(), Direct: true}}
		return
	}
	local := -1
	if c.LikeLogins() {
		local = c.mergeLocal()
	}

	for i, node := range c.Nodes {
		route := start.Route{Node: i, Host: node.Name, User: node.User, Port: node.Port, Direct: i == local}
		c.Routes = append(c.Routes, route)
	}
	c.addGrants()
	if local >= 0 && len(c.Nodes) == 1 {
		c.Method = job.LocalOnly
	}
}

// WithoutSteps returns the cluster for a scheduler that refuses to start further agents, in which the launcher starts
// its own node's directly. It is nil unless the launcher is a part of the job, on one of these nodes.
func (c *Cluster) WithoutSteps() *Cluster {
	if !c.ByScheduler() {
		return nil
	}
	here := slices.IndexFunc(c.Routes, func(route start.Route) bool { return route.Host == c.Allocation.Here })
	if here < 0 {
		return nil
	}

	direct := *c
	direct.Method, direct.Routes = job.LocalOnly, slices.Clone(c.Routes)
	direct.Routes[here].Direct = true
	return &direct
}

// mergeLocal makes one node of all the names of this machine, and returns its index or -1.
func (c *Cluster) mergeLocal() int {
	local, kept := -1, c.Nodes[:0]
	for _, node := range c.Nodes {
		switch {
		case !c.isLocal(node.Host):
			kept = append(kept, node)
		case local < 0:
			local, node.Local = len(kept), true
			kept = append(kept, node)
		default:
			first := &kept[local]
			first.Slots += node.Slots
			first.Limited = first.Limited || node.Limited
			first.Aliases = append(first.Aliases, node.Name)
		}
	}
	c.Nodes = kept
	return local
}

// DropSpares leaves only the nodes that the user has named, or all if none was.
func (c *Cluster) DropSpares() {
	var nodes []place.Node
	var routes []start.Route
	for i, node := range c.Nodes {
		if !node.Spare {
			route := c.Routes[i]
			route.Node = len(routes)
			nodes, routes = append(nodes, node), append(routes, route)
		}
	}
	c.Nodes, c.Routes = nodes, routes
}

// Names lists the nodes' names.
func (c *Cluster) Names() []string {
	names := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		names[i] = node.Name
	}
	return names
}

// Everyone lists the nodes that can have agents.
func (c *Cluster) Everyone() []int {
	nodes := make([]int, len(c.Routes))
	for i := range nodes {
		nodes[i] = i
	}
	return nodes
}

// QuestionInterface warns of a list of interfaces that this machine lacks. Agents that a scheduler starts
// refuse that themselves.
func (c *Cluster) QuestionInterface(list string) []string {
	if list == "" || c.Method != job.SSH {
		return nil
	}
	isListed := func(address hostaddr.Address) bool { return address.IsAmong(list) }
	if slices.ContainsFunc(hostaddr.OwnAddresses(), isListed) {
		return nil
	}
	return []string{"-iface " + wording.Show(list) + " names no interface of this machine; ssh chooses its own"}
}

// Add takes the hosts of a spawn's add-host key into an Open cluster, as spares. A further name of this machine
// becomes an alias. Slices that were taken from the cluster before do not change.
func (c *Cluster) Add(hosts []job.Host) {
	known := place.NewFinder(c.Nodes)
	c.Nodes, c.Routes = slices.Clone(c.Nodes), slices.Clone(c.Routes)
	local := slices.IndexFunc(c.Routes, func(route start.Route) bool { return route.Direct })

	seen := map[string]bool{}
	for _, host := range hosts {
		isRepeated := seen[strings.ToLower(host.Name)]
		seen[strings.ToLower(host.Name)] = true
		_, err := known.Find(host.Name)
		isHere := host.User == "" && hostaddr.HasName(host.Name)
		switch {
		case err == nil || isRepeated:
		case isHere && local >= 0:
			c.Nodes[local].Aliases = append(slices.Clip(c.Nodes[local].Aliases), host.Name)
		default:
			route := start.Route{Node: len(c.Nodes), Host: host.Name, User: host.User, Port: host.Port, Direct: isHere}
			c.Nodes = append(c.Nodes, place.Node{Host: host, Spare: true, Local: isHere})
			c.Routes = append(c.Routes, route)
			if isHere {
				local = route.Node
			}
		}
	}
}
