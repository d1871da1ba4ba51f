package launcher

import (
	"slices"
	"strings"

	"tutti/internal/alloc"
	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/machine"
	"tutti/internal/place"
	"tutti/internal/proc"
	"tutti/internal/wire"
)

// cluster is the nodes of a launch. Each gets an agent, whether or not the first job has ranks there.
type cluster struct {
	nodes      []place.Node
	allocation *alloc.Allocation
	// viaSlurm means that the agents are one step of the allocation.
	viaSlurm bool
	// local is the node whose agent is the launcher's own child, or -1.
	local int
	// step is set when the ranks are tasks of srun.
	step *Step
	// described means that the nodes are only planned for: one local agent builds the topology of them all.
	described bool
}

func findCluster(command job.Command) (c *cluster, err error) {
	c = &cluster{local: -1, described: command.DryRun && command.Settings.Machine.Given()}
	if command.Method != job.LocalOnly {
		if c.allocation, err = alloc.ReadAllocation(command.Spec.Env); err != nil {
			return nil, err
		}
	}
	c.viaSlurm = c.allocation != nil && c.allocation.SlurmJob != "" && command.Method != job.SSH && !c.described && !c.inContainer(command.Spec.Env)
	switch {
	case command.Method == job.Slurm && !c.viaSlurm && !c.described:
		return nil, job.Errorf("--launcher slurm needs srun and a Slurm allocation").Advise("run tutti under sbatch or salloc")
	case c.allocation != nil:
		err = c.fromAllocation(command.Hosts, command.Method == job.SSH)
	case len(command.Hosts) == 0:
		c.nodes = []place.Node{{Host: job.Host{Name: machine.Hostname()}}}
	default:
		for _, host := range command.Hosts {
			c.nodes = append(c.nodes, place.Node{Host: host})
		}
	}
	for i := range c.nodes {
		// With a line for each node, a PBS file leaves the ranks per node to the user.
		policy := command.Spec.Policy
		c.nodes[i].Limited = c.nodes[i].Limited && (c.allocation == nil || !c.allocation.NodesOnly || policy.PerNode+policy.Map.Per == 0)
		c.nodes[i].Local = c.nodes[i].Name == "localhost" || c.nodes[i].Name == machine.Hostname()
	}
	if err == nil && !c.viaSlurm && !c.described {
		c.findLocal()
		if command.Method == job.LocalOnly && (c.local < 0 || len(c.nodes) > 1) {
			err = job.Errorf("--launcher local cannot start ranks on other hosts").Advise("drop that flag, or the host list")
		}
	}
	return c, err
}

// inContainer recognises a one-node allocation of this machine from which Slurm's commands are hidden.
func (c *cluster) inContainer(env job.Env) bool {
	_, err := proc.Find("srun", env.Get("PATH"))
	return err != nil && len(c.allocation.Hosts) == 1 && c.isLocal(c.allocation.Hosts[0])
}

func (c *cluster) isLocal(host job.Host) bool {
	return machine.IsLocal(host) || c.allocation != nil && c.allocation.Here == host.Name
}

// fromAllocation takes the hosts that the user named, or else all. Under Slurm the others are kept as spares:
// only nodes of the one step can ever share its network credentials.
func (c *cluster) fromAllocation(named []job.Host, mayLeave bool) error {
	granted := c.allocation.Hosts
	index := map[string]int{}
	for i, host := range slices.Backward(granted) {
		index[shortName(host.Name)] = i
	}
	for i, host := range granted {
		index[strings.ToLower(host.Name)] = i
	}
	taken := map[int]int{}
	for _, host := range named {
		i, found := lookUp(index, host)
		if !found && !mayLeave {
			return job.Errorf("%s is not in the %s allocation (%.200s)", host.Name, c.allocation.Scheduler, hostlist.Fold(hostNames(granted))).
				Advise("name only its hosts, or use --launcher ssh")
		}
		if !found {
			c.nodes = append(c.nodes, place.Node{Host: host})
			continue
		}
		if _, again := taken[i]; !again {
			taken[i] = len(c.nodes)
			c.nodes = append(c.nodes, place.Node{Host: job.Host{Name: granted[i].Name, User: host.User, Max: host.Max, Limited: true}})
		}
		node := &c.nodes[taken[i]]
		node.Aliases = append(node.Aliases, host.Name)
		if node.Slots += host.Slots; host.Bare || node.Slots > granted[i].Slots && !c.allocation.NodesOnly {
			node.Slots = granted[i].Slots
		}
	}
	for i, host := range granted {
		if _, used := taken[i]; !used && (len(named) == 0 || c.viaSlurm) {
			c.nodes = append(c.nodes, place.Node{Host: host, Spare: len(named) > 0})
		}
	}
	return nil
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

// findLocal makes one node of all the names of this machine.
func (c *cluster) findLocal() {
	kept := c.nodes[:0]
	for _, node := range c.nodes {
		local := c.isLocal(node.Host)
		if local && c.local >= 0 {
			first := &kept[c.local]
			first.Slots, first.Limited, first.Aliases = first.Slots+node.Slots, first.Limited || node.Limited, append(first.Aliases, node.Name)
			continue
		}
		if local {
			c.local, node.Local = len(kept), true
		}
		kept = append(kept, node)
	}
	c.nodes = kept
}

func hostNames(hosts []job.Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

func (c *cluster) names() []string {
	names := make([]string, len(c.nodes))
	for i, node := range c.nodes {
		names[i] = node.Name
	}
	return names
}

// peers returns the agents to start: the local one, if any, and the others.
func (c *cluster) peers() (local, remote []wire.Peer) {
	if c.step != nil {
		return nil, c.step.Peers
	}
	if c.described {
		return []wire.Peer{{Host: machine.Hostname(), Local: true}}, nil
	}
	for i, node := range c.nodes {
		if peer := (wire.Peer{Node: i, Host: node.Name, User: node.User, Local: i == c.local}); peer.Local {
			local = append(local, peer)
		} else {
			remote = append(remote, peer)
		}
	}
	return local, remote
}

// adapt adds what an allocation says of placement.
func (c *cluster) adapt(policy job.Policy) job.Policy {
	if c.allocation != nil {
		if policy.Single = false; policy.Share.Size == 0 && c.allocation.CPUsPerTask > 0 {
			policy.Share = job.Share{Size: c.allocation.CPUsPerTask, Threads: true, Wish: true, Source: "SLURM_CPUS_PER_TASK"}
		}
	}
	return policy
}
