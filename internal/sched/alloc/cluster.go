package alloc

import (
	"context"
	"slices"
	"strings"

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
	// Slingshot means that the launcher is in a Slurm job, and has such a NIC or its credentials.
	Slingshot bool
	// Open means that a spawn may add hosts, which it may not to an allocation.
	Open bool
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
func FindCluster(ctx context.Context, command job.Command, processes proc.Starter) (*Cluster, error) {
	c := &Cluster{Described: command.DryRun && command.Settings.Machine.Given()}
	err := c.askScheduler(ctx, command, processes)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}

	c.Method = c.chooseMethod(command)
	if command.Method == job.Slurm && c.Method != job.Slurm && !c.Described {
		return nil, job.Errorf("--launcher slurm needs srun and a Slurm allocation").
			Advise("run tutti under sbatch or salloc")
	}
	err = c.findNodes(command)
	if err != nil {
		return nil, err
	}

	c.findRoutes()
	maySpawn := command.Settings.Disabled&job.CanSpawn == 0
	c.Open = maySpawn && c.Allocation == nil && !c.Described && command.Method != job.LocalOnly
	c.Slingshot = c.Method == job.Slurm && (command.Spec.Env.Has("SLINGSHOT_VNIS") || len(cxi.NICs()) > 0)
	if command.Method == job.LocalOnly && c.Method != job.LocalOnly {
		return nil, job.Errorf("--launcher local cannot start ranks on other hosts").
			Advise("drop that flag, or the host list")
	}
	return c, nil
}

func (c *Cluster) askScheduler(ctx context.Context, command job.Command, processes proc.Starter) (err error) {
	if command.Method == job.LocalOnly || command.IgnoresAllocation {
		return nil
	}
	c.Allocation, err = findAllocation(ctx, command.Spec.Env, processes)
	if err != nil {
		return err
	}
	if c.Allocation == nil || c.Allocation.SlurmJob == "" {
		return nil
	}

	if !c.Described {
		err = c.Allocation.askSlurm(ctx, command, processes)
	}
	if err != nil {
		return err
	}
	return c.Allocation.checkBindings(command.Spec.Policy)
}

// chooseMethod gives SSH also where the nodes will turn out to be only this machine.
func (c *Cluster) chooseMethod(command job.Command) job.Method {
	hasJob := c.Allocation != nil && c.Allocation.SlurmJob != ""
	switch {
	case c.Described:
		return job.LocalOnly
	case hasJob && command.Method != job.SSH && !c.inContainer(command.Spec.Env):
		return job.Slurm
	}
	return job.SSH
}

// inContainer recognises a one-node allocation of this machine from which Slurm's commands are hidden.
func (c *Cluster) inContainer(env job.Env) bool {
	_, err := proc.Find("srun", env.Get("PATH"))
	return err != nil && len(c.Allocation.Hosts) == 1 && c.isLocal(c.Allocation.Hosts[0])
}

func (c *Cluster) findRoutes() {
	if c.Described {
		c.Routes = []start.Route{{Host: hostaddr.Hostname(), Direct: true}}
		return
	}
	local := -1
	if c.Method == job.SSH {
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

// StepJob returns what the step of the agents must know. A login node may lack the Slingshot of the job's nodes.
func (c *Cluster) StepJob() job.SlurmJob {
	step := c.Allocation.StepJob()
	step.NoSlingshot = c.Allocation.Here != "" && !c.Slingshot
	return step
}

// WithoutSteps returns a Slurm job's cluster in which the launcher starts its own node's agent directly. It is nil
// unless the launcher is a part of the job, on one of these nodes.
func (c *Cluster) WithoutSteps() *Cluster {
	if c.Method != job.Slurm {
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

// QuestionInterface warns of a list of interfaces that this machine lacks. Under Slurm, the agents refuse that.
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
