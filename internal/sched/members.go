package sched

import (
	"maps"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/place"
	"tutti/internal/sys/hostaddr"
)

func (c *Cluster) isLocal(host job.Host) bool {
	if c.Allocation == nil {
		return hostaddr.IsLocal(host)
	}
	return c.Allocation.IsHere(host)
}

func (c *Cluster) findNodes(command job.Command) (err error) {
	switch {
	case c.Allocation != nil:
		err = c.fromAllocation(command.Hosts, command.Method == job.SSH)
	case len(command.Hosts) == 0:
		c.Nodes = []place.Node{{Host: job.Host{Name: hostaddr.Hostname()}}}
	default:
		for _, host := range command.Hosts {
			c.Nodes = append(c.Nodes, place.Node{Host: host})
		}
	}

	// With a line for each node, an allocation leaves the ranks per node to the user.
	policy, here := command.Spec.Policy, hostaddr.Hostname()
	usersChoice := c.Allocation != nil && c.Allocation.NodesOnly && policy.PerNode+policy.Map.Per > 0
	for i := range c.Nodes {
		node := &c.Nodes[i]
		node.Limited = node.Limited && !usersChoice
		node.Local = node.Name == "localhost" || node.Name == here
		if c.Allocation != nil {
			c.Allocation.identify(node, here, c.Method == job.SSH)
		}
	}
	return err
}

// identify adds what the scheduler knows of a node. With overSSH it goes by its host name, which alone may resolve.
func (a *Allocation) identify(node *place.Node, here string, overSSH bool) {
	host := a.hostName(node.Host)
	node.CPUs, node.GrantedMemory = a.CPUs[node.Name], a.Memory[node.Name]
	node.Local = node.Local || node.Name == a.Here || shortName(host.Name) == shortName(here) && host.Name != node.Name

	switch {
	case host.Name == node.Name:
	case overSSH:
		node.Host, node.Aliases = host, append(node.Aliases, node.Name)
	default:
		node.Aliases = append(node.Aliases, host.Name)
	}
}

// fromAllocation takes the hosts that the user named, or else all. Where the scheduler starts agents, the others are
// kept as spares, for spawns.
func (c *Cluster) fromAllocation(named []job.Host, mayLeave bool) error {
	granted := c.Allocation.Hosts
	index := c.Allocation.index()
	taken := map[int]int{}
	for _, host := range named {
		i, found := lookUp(index, host)
		if !found && !mayLeave {
			const form = "%s is not in the %s allocation (%.200s)"
			return job.Errorf(form, host.Name, c.Allocation.Scheduler.Profile().Name, hostlist.Fold(c.Allocation.Names())).
				Advise("name only its hosts, or use --launcher ssh")
		}
		if !found {
			c.Nodes = append(c.Nodes, place.Node{Host: host})
			continue
		}

		if _, again := taken[i]; !again {
			taken[i] = len(c.Nodes)
			empty := job.Host{Name: granted[i].Name, User: host.User, Port: host.Port, Max: host.Max, Limited: true}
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
		if _, used := taken[i]; !used && (len(named) == 0 || c.ByScheduler()) {
			c.Nodes = append(c.Nodes, place.Node{Host: host, Spare: len(named) > 0})
		}
	}
	return nil
}

// index finds nodes by their names in the allocation, or else by their host names.
func (a *Allocation) index() map[string]int {
	hosts := make([]job.Host, len(a.Hosts))
	for i, node := range a.Hosts {
		hosts[i] = a.hostName(node)
	}
	index := IndexOf(hosts)
	maps.Copy(index, IndexOf(a.Hosts))
	return index
}

// IndexOf finds hosts by their whole names, or else by their short ones, in lower case.
func IndexOf(hosts []job.Host) map[string]int {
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
		names = append(names, strings.ToLower(hostaddr.Hostname()))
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
