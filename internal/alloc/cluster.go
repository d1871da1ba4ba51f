package alloc

import (
	"slices"
	"strings"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/machine"
	"tutti/internal/place"
	"tutti/internal/proc"
	"tutti/internal/start"
)

// Cluster is the nodes of a launch. Each gets an agent, whether or not the first job has ranks there.
type Cluster struct {
	Nodes  []place.Node
	Routes []start.Route
	// Method is the one by which the routes are to be followed. It is never Automatic.
	Method job.Method
	// Allocation is nil outside any.
	Allocation *Allocation
	// Described means that the nodes are only planned for: one local agent builds the topology of them all.
	Described bool
}

// OfRoutes returns the cluster of nodes whose slots only their agents know.
func OfRoutes(routes []start.Route, method job.Method) *Cluster {
	c := &Cluster{Routes: routes, Method: method}
	for _, route := range routes {
		c.Nodes = append(c.Nodes, place.Node{Host: job.Host{Name: route.Host, Limited: true}})
	}
	return c
}

// Find merges the hosts that a command names with the allocation in which it runs.
func Find(command job.Command) (*Cluster, error) {
	c := &Cluster{Described: command.DryRun && command.Settings.Machine.Given()}
	var err error
	if command.Method != job.LocalOnly {
		c.Allocation, err = ReadAllocation(command.Spec.Env)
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
	if command.Method == job.LocalOnly && c.Method != job.LocalOnly {
		return nil, job.Errorf("--launcher local cannot start ranks on other hosts").
			Advise("drop that flag, or the host list")
	}
	return c, nil
}

// chooseMethod gives SSH also where the nodes will turn out to be only this machine.
func (c *Cluster) chooseMethod(command job.Command) job.Method {
	inSlurm := c.Allocation != nil && c.Allocation.SlurmJob != ""
	switch {
	case c.Described:
		return job.LocalOnly
	case inSlurm && command.Method != job.SSH && !c.inContainer(command.Spec.Env):
		return job.Slurm
	}
	return job.SSH
}

// inContainer recognises a one-node allocation of this machine from which Slurm's commands are hidden.
func (c *Cluster) inContainer(env job.Env) bool {
	_, err := proc.Find("srun", env.Get("PATH"))
	return err != nil && len(c.Allocation.Hosts) == 1 && c.isLocal(c.Allocation.Hosts[0])
}

func (c *Cluster) isLocal(host job.Host) bool {
	return machine.IsLocal(host) || c.Allocation != nil && c.Allocation.Here == host.Name
}

func (c *Cluster) findNodes(command job.Command) (err error) {
	switch {
	case c.Allocation != nil:
		err = c.fromAllocation(command.Hosts, command.Method == job.SSH)
	case len(command.Hosts) == 0:
		c.Nodes = []place.Node{{Host: job.Host{Name: machine.Hostname()}}}
	default:
		for _, host := range command.Hosts {
			c.Nodes = append(c.Nodes, place.Node{Host: host})
		}
	}

	// With a line for each node, a PBS file leaves the ranks per node to the user.
	policy, here := command.Spec.Policy, machine.Hostname()
	usersChoice := c.Allocation != nil && c.Allocation.NodesOnly && policy.PerNode+policy.Map.Per > 0
	for i := range c.Nodes {
		node := &c.Nodes[i]
		node.Limited = node.Limited && !usersChoice
		node.Local = node.Name == "localhost" || node.Name == here
	}
	return err
}

// fromAllocation takes the hosts that the user named, or else all. Under Slurm the others are kept as spares:
// only nodes of the one step can ever share its network credentials.
func (c *Cluster) fromAllocation(named []job.Host, mayLeave bool) error {
	granted := c.Allocation.Hosts
	index := indexOf(granted)
	taken := map[int]int{}
	for _, host := range named {
		i, found := lookUp(index, host)
		if !found && !mayLeave {
			const form = "%s is not in the %s allocation (%.200s)"
			return job.Errorf(form, host.Name, c.Allocation.Scheduler, hostlist.Fold(hostNames(granted))).
				Advise("name only its hosts, or use --launcher ssh")
		}
		if !found {
			c.Nodes = append(c.Nodes, place.Node{Host: host})
			continue
		}

		if _, again := taken[i]; !again {
			taken[i] = len(c.Nodes)
			empty := job.Host{Name: granted[i].Name, User: host.User, Max: host.Max, Limited: true}
			c.Nodes = append(c.Nodes, place.Node{Host: empty})
		}
		node := &c.Nodes[taken[i]]
		node.Aliases = append(node.Aliases, host.Name)
		node.Slots += host.Slots
		if host.Bare || node.Slots > granted[i].Slots && !c.Allocation.NodesOnly {
			node.Slots = granted[i].Slots
		}
	}

	for i, host := range granted {
		if _, used := taken[i]; !used && (len(named) == 0 || c.Method == job.Slurm) {
			c.Nodes = append(c.Nodes, place.Node{Host: host, Spare: len(named) > 0})
		}
	}
	return nil
}

// indexOf finds hosts by their whole names, or else by their short ones.
func indexOf(hosts []job.Host) map[string]int {
	index := map[string]int{}
	for i, host := range slices.Backward(hosts) {
		index[shortName(host.Name)] = i
	}
	for i, host := range hosts {
		index[strings.ToLower(host.Name)] = i
	}
	return index
}

func lookUp(index map[string]int, host job.Host) (int, bool) {
	names := []string{strings.ToLower(host.Name), shortName(host.Name)}
	if names[0] == "localhost" {
		names = append(names, strings.ToLower(machine.Hostname()))
	}
	for _, name := range names {
		if i, found := index[name]; found {
			return i, true
		}
	}
	return 0, false
}

// shortName drops the domain, and leaves an address whole.
func shortName(name string) string {
	if label, _, _ := strings.Cut(name, "."); strings.Trim(label, "0123456789") != "" {
		name = label
	}
	return strings.ToLower(name)
}

func hostNames(hosts []job.Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

func (c *Cluster) findRoutes() {
	if c.Described {
		c.Routes = []start.Route{{Host: machine.Hostname(), Direct: true}}
		return
	}
	local := -1
	if c.Method == job.SSH {
		local = c.mergeLocal()
	}

	for i, node := range c.Nodes {
		c.Routes = append(c.Routes, start.Route{Node: i, Host: node.Name, User: node.User, Direct: i == local})
	}
	if local >= 0 && len(c.Nodes) == 1 {
		c.Method = job.LocalOnly
	}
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

// Names lists the nodes' names.
func (c *Cluster) Names() []string {
	names := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		names[i] = node.Name
	}
	return names
}

// Adapt adds what an allocation says of placement.
func (c *Cluster) Adapt(policy job.Policy) job.Policy {
	if c.Allocation == nil {
		return policy
	}
	policy.Single = false
	if size := c.Allocation.CPUsPerTask; policy.Share.Size == 0 && size > 0 {
		policy.Share = job.Share{Size: size, Threads: true, Wish: true, Source: "SLURM_CPUS_PER_TASK"}
	}
	return policy
}
