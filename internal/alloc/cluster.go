package alloc

import (
	"slices"
	"strings"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/machine"
	"tutti/internal/place"
	"tutti/internal/proc"
	"tutti/internal/secure"
	"tutti/internal/wire"
)

// Cluster is the nodes of a launch. Each gets an agent, whether or not the first job has ranks there.
type Cluster struct {
	Nodes      []place.Node
	Allocation *Allocation
	// ViaSlurm means that the agents are one step of the allocation.
	ViaSlurm bool
	// Local is the node whose agent is the launcher's own child, or -1.
	Local int
	// Step is set when the ranks are tasks of srun.
	Step *Step
	// Described means that the nodes are only planned for: one local agent builds the topology of them all.
	Described bool
}

func Find(command job.Command) (c *Cluster, err error) {
	c = &Cluster{Local: -1, Described: command.DryRun && command.Settings.Machine.Given()}
	if command.Method != job.LocalOnly {
		if c.Allocation, err = ReadAllocation(command.Spec.Env); err != nil {
			return nil, err
		}
	}
	c.ViaSlurm = c.Allocation != nil && c.Allocation.SlurmJob != "" && command.Method != job.SSH && !c.Described && !c.inContainer(command.Spec.Env)
	switch {
	case command.Method == job.Slurm && !c.ViaSlurm && !c.Described:
		return nil, job.Errorf("--launcher slurm needs srun and a Slurm allocation").Advise("run tutti under sbatch or salloc")
	case c.Allocation != nil:
		err = c.fromAllocation(command.Hosts, command.Method == job.SSH)
	case len(command.Hosts) == 0:
		c.Nodes = []place.Node{{Host: job.Host{Name: machine.Hostname()}}}
	default:
		for _, host := range command.Hosts {
			c.Nodes = append(c.Nodes, place.Node{Host: host})
		}
	}
	for i := range c.Nodes {
		// With a line for each node, a PBS file leaves the ranks per node to the user.
		policy := command.Spec.Policy
		c.Nodes[i].Limited = c.Nodes[i].Limited && (c.Allocation == nil || !c.Allocation.NodesOnly || policy.PerNode+policy.Map.Per == 0)
		c.Nodes[i].Local = c.Nodes[i].Name == "localhost" || c.Nodes[i].Name == machine.Hostname()
	}
	if err == nil && !c.ViaSlurm && !c.Described {
		c.findLocal()
		if command.Method == job.LocalOnly && (c.Local < 0 || len(c.Nodes) > 1) {
			err = job.Errorf("--launcher local cannot start ranks on other hosts").Advise("drop that flag, or the host list")
		}
	}
	return c, err
}

// inContainer recognises a one-node allocation of this machine from which Slurm's commands are hidden.
func (c *Cluster) inContainer(env job.Env) bool {
	_, err := proc.Find("srun", env.Get("PATH"))
	return err != nil && len(c.Allocation.Hosts) == 1 && c.isLocal(c.Allocation.Hosts[0])
}

func (c *Cluster) isLocal(host job.Host) bool {
	return machine.IsLocal(host) || c.Allocation != nil && c.Allocation.Here == host.Name
}

// fromAllocation takes the hosts that the user named, or else all. Under Slurm the others are kept as spares:
// only nodes of the one step can ever share its network credentials.
func (c *Cluster) fromAllocation(named []job.Host, mayLeave bool) error {
	granted := c.Allocation.Hosts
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
			return job.Errorf("%s is not in the %s allocation (%.200s)", host.Name, c.Allocation.Scheduler, hostlist.Fold(hostNames(granted))).
				Advise("name only its hosts, or use --launcher ssh")
		}
		if !found {
			c.Nodes = append(c.Nodes, place.Node{Host: host})
			continue
		}
		if _, again := taken[i]; !again {
			taken[i] = len(c.Nodes)
			c.Nodes = append(c.Nodes, place.Node{Host: job.Host{Name: granted[i].Name, User: host.User, Max: host.Max, Limited: true}})
		}
		node := &c.Nodes[taken[i]]
		node.Aliases = append(node.Aliases, host.Name)
		if node.Slots += host.Slots; host.Bare || node.Slots > granted[i].Slots && !c.Allocation.NodesOnly {
			node.Slots = granted[i].Slots
		}
	}
	for i, host := range granted {
		if _, used := taken[i]; !used && (len(named) == 0 || c.ViaSlurm) {
			c.Nodes = append(c.Nodes, place.Node{Host: host, Spare: len(named) > 0})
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
func (c *Cluster) findLocal() {
	kept := c.Nodes[:0]
	for _, node := range c.Nodes {
		local := c.isLocal(node.Host)
		if local && c.Local >= 0 {
			first := &kept[c.Local]
			first.Slots, first.Limited, first.Aliases = first.Slots+node.Slots, first.Limited || node.Limited, append(first.Aliases, node.Name)
			continue
		}
		if local {
			c.Local, node.Local = len(kept), true
		}
		kept = append(kept, node)
	}
	c.Nodes = kept
}

func hostNames(hosts []job.Host) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

func (c *Cluster) Names() []string {
	names := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		names[i] = node.Name
	}
	return names
}

// Peers returns the agents to start: the local one, if any, and the others.
func (c *Cluster) Peers() (local, remote []wire.Peer) {
	if c.Step != nil {
		return nil, c.Step.Peers
	}
	if c.Described {
		return []wire.Peer{{Host: machine.Hostname(), Local: true}}, nil
	}
	for i, node := range c.Nodes {
		if peer := (wire.Peer{Node: i, Host: node.Name, User: node.User, Local: i == c.Local}); peer.Local {
			local = append(local, peer)
		} else {
			remote = append(remote, peer)
		}
	}
	return local, remote
}

// Adapt adds what an allocation says of placement.
func (c *Cluster) Adapt(policy job.Policy) job.Policy {
	if c.Allocation != nil {
		if policy.Single = false; policy.Share.Size == 0 && c.Allocation.CPUsPerTask > 0 {
			policy.Share = job.Share{Size: c.Allocation.CPUsPerTask, Threads: true, Wish: true, Source: "SLURM_CPUS_PER_TASK"}
		}
	}
	return policy
}

// Step is an srun step whose tasks are the ranks, and whose agents already listen.
type Step struct {
	Secret *secure.Secret
	Peers  []wire.Peer
	// Explain says why a host's agent went away, or "".
	Explain func(host string) string
}

func (c *Cluster) WayTo(node int) string {
	switch {
	case c.ViaSlurm:
		return "through srun"
	case node == c.Local:
		return "on this machine"
	}
	return "through ssh"
}
