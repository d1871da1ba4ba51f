// Package nodestate follows each node of a launch from idle to ready or lost, and keeps what its agent has said of it.
// It does no I/O and reads no clock.
//
// It is a pure core.
package nodestate

import (
	"cmp"
	"slices"
	"time"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pals"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/wire"
)

type state uint8

const (
	idle state = iota
	starting
	ready
	// unusable means that the launch goes on without it, though it may have an agent.
	unusable
	lost
)

// Config describes the nodes.
type Config struct {
	Nodes []place.Node
	// Described means that node 0's agent speaks for them all, and that no other has one.
	Described   bool
	NodeTimeout time.Duration
	// Patience is the start method's trait of that name.
	Patience time.Duration
}

// Facts are what the agents have said, by node. They do not change while no node is awaited.
type Facts struct {
	// Nodes have their topologies filled in, once they have been ready.
	Nodes []place.Node
	// Problems and Builds are by App as well.
	Problems      map[int]map[int]*job.Failure
	Builds        map[int][]job.MPIBuild
	Circumstances map[int]mpilib.Circumstances
	Slingshot     map[int]cxi.State
	Tasks         map[int][]job.Seat
	Warnings      map[int][]string
	Sites         map[int]framework.Site
	Programs      pals.Programs
	UsesMPI       bool
	// Hostnames has the nodes that call themselves by another name than the launch does.
	Hostnames map[int]string
	// Software is that of the first node to be ready.
	Software *job.Software
}

// Table is the nodes of one launch.
type Table struct {
	Facts
	config Config
	states []state
	// wanted counts the nodes that are not idle, and awaited and present those that are starting and ready.
	wanted, awaited, present int
	// needed marks the nodes without which the launch fails, and givenUp says what became of others.
	needed  []bool
	givenUp map[int]*job.Failure
	// kinds holds one topology for each kind of node.
	kinds    map[wire.PackedTopology]*topo.Topology
	wait     deadlines.Wait
	networks networks
	// silence means that some node was lost by saying nothing.
	silence bool
}

// New returns a Table whose nodes are all idle.
func New(config Config) *Table {
	agents := len(config.Nodes)
	if config.Described {
		agents = 1
	}
	t := &Table{config: config, states: make([]state, agents), needed: make([]bool, agents)}
	t.networks = newNetworks()
	t.givenUp = map[int]*job.Failure{}
	t.kinds = map[wire.PackedTopology]*topo.Topology{}
	t.Facts = Facts{
		Nodes: slices.Clone(config.Nodes), Problems: map[int]map[int]*job.Failure{}, Builds: map[int][]job.MPIBuild{},
		Circumstances: map[int]mpilib.Circumstances{}, Slingshot: map[int]cxi.State{}, Tasks: map[int][]job.Seat{},
		Warnings: map[int][]string{}, Sites: map[int]framework.Site{}, Hostnames: map[int]string{},
	}
	return t
}

// Extend takes the launch's nodes after hosts were added. The new ones are idle, and the others may have new aliases.
func (t *Table) Extend(nodes []place.Node) {
	known := len(t.Nodes)
	t.Nodes = slices.Concat(t.Nodes, nodes[known:])
	t.states = append(t.states, make([]state, len(nodes)-known)...)
	t.needed = append(t.needed, make([]bool, len(nodes)-known)...)

	for i, node := range nodes[:known] {
		for _, alias := range node.Aliases {
			if !slices.Contains(t.Nodes[i].Aliases, alias) {
				t.Nodes[i].Aliases = append([]string{alias}, t.Nodes[i].Aliases...) // The last is the node's own word.
			}
		}
	}
}

// Want returns those of some nodes that were idle, and that now begin to start.
func (t *Table) Want(now time.Time, nodes []int) (fresh []int) {
	for _, node := range nodes {
		if t.states[node] == idle {
			t.states[node] = starting
			fresh = append(fresh, node)
		}
	}
	t.wanted += len(fresh)
	t.awaited += len(fresh)
	t.progressed(now)
	return fresh
}

// progressed renews the deadline, which is a last resort. Starting a step, a login, a detour and an agent's
// preparation have a node timeout each, and name their own cause.
func (t *Table) progressed(now time.Time) {
	const stages = 4
	t.wait = deadlines.Wait{}
	if t.awaited > 0 {
		t.wait = deadlines.Begin(now, t.config.Patience+stages*t.config.NodeTimeout)
	}
}

// Ready takes an agent's description of its node.
func (t *Table) Ready(now time.Time, said *wire.Ready) error {
	if said.Node < 0 || said.Node >= len(t.states) || t.states[said.Node] != starting {
		return nil
	}
	if t.kinds[said.Topology] == nil {
		kind, err := said.Topology.Unpack()
		if err != nil {
			return err
		}
		t.kinds[said.Topology] = kind
	}
	t.states[said.Node] = ready
	t.awaited--
	t.present++
	t.progressed(now)

	t.UsesMPI = t.UsesMPI || said.UsesMPI
	t.Software = cmp.Or(t.Software, said.Software)
	if said.Circumstances != nil {
		t.Circumstances[said.Node] = *said.Circumstances
	}
	t.Programs.Add(said.Node, said.Programs)
	t.networks.add(said.Interfaces)
	if t.awaited == 0 {
		t.describeNetworks()
	}

	if t.config.Described {
		t.kinds[said.Topology].Memory = 0 // the agent has told its own machine's
		for i := range t.Nodes {
			t.Nodes[i].Topology = t.kinds[said.Topology]
		}
	} else {
		t.note(said)
	}
	return nil
}

// note keeps only what is unusual, since most of 10,000 nodes say nothing but their topology.
func (t *Table) note(said *wire.Ready) {
	node := &t.Nodes[said.Node]
	node.Topology = t.kinds[said.Topology]
	if said.Hostname != node.Name {
		node.Aliases = append(slices.Clip(node.Aliases), said.Hostname)
		t.Hostnames[said.Node] = said.Hostname
	}

	if len(said.Problems) > 0 {
		t.Problems[said.Node] = said.Problems
	}
	if len(said.Builds) > 0 {
		t.Builds[said.Node] = said.Builds
	}
	if len(said.Warnings) > 0 {
		t.Warnings[said.Node] = said.Warnings
	}
	if said.Site != nil {
		t.Sites[said.Node] = *said.Site
	}
	if said.Slingshot != nil {
		t.Slingshot[said.Node] = *said.Slingshot
	}
	if len(said.Tasks) > 0 {
		t.Tasks[said.Node] = said.Tasks
		node.Slots = len(said.Tasks)
	}
}

// Lose marks nodes from which nothing more will be heard.
func (t *Table) Lose(now time.Time, nodes []int, cause job.Cause) {
	for _, node := range nodes {
		t.retire(node, lost)
	}
	t.silence = t.silence || cause == job.CauseNodeSilent
	t.progressed(now)
}

func (t *Table) retire(node int, final state) {
	switch t.states[node] {
	case starting:
		t.awaited--
	case ready:
		t.present--
	}
	t.states[node] = max(t.states[node], final)
}

// Deadline returns when Tick is next due, or zero.
func (t *Table) Deadline() time.Time { return t.wait.Due() }

// Tick returns a failure, once, when no node has become ready for too long.
func (t *Table) Tick(now time.Time) *job.Failure {
	overdue := t.wait.Tick(now)
	if !overdue {
		return nil
	}
	hosts := t.Awaited()
	failure := job.Errorf("tutti's agent on %.200s did not become ready (--node-timeout)", hostlist.Fold(hosts))
	failure.Cause, failure.Host = job.CauseNodeStart, hosts[0]
	return failure
}

// Count returns how many nodes are awaited, and how many have agents or were to.
func (t *Table) Count() (awaited, all int) { return t.awaited, t.wanted }

// Awaited lists the hosts that are starting.
func (t *Table) Awaited() []string { return t.hostsIn(starting) }

// Lost lists the hosts that are, and reports whether one of them fell silent.
func (t *Table) Lost() (hosts []string, silence bool) { return t.hostsIn(lost), t.silence }

// IsLost returns a test for the nodes that are lost by now. It may be used from any goroutine.
func (t *Table) IsLost() func(node int) bool {
	states := slices.Clone(t.states)
	return func(node int) bool { return node >= 0 && node < len(states) && states[node] == lost }
}

// Present counts the nodes that are ready.
func (t *Table) Present() int { return t.present }

// IsReady reports whether a node is.
func (t *Table) IsReady(node int) bool {
	return node >= 0 && node < len(t.states) && t.states[node] == ready
}

// Starting lists the nodes that are.
func (t *Table) Starting() []int { return t.nodesIn(starting) }

func (t *Table) nodesIn(wanted state) (nodes []int) {
	for node, s := range t.states {
		if s == wanted {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (t *Table) hostsIn(wanted state) (hosts []string) {
	for _, node := range t.nodesIn(wanted) {
		hosts = append(hosts, t.Nodes[node].Name)
	}
	return hosts
}
