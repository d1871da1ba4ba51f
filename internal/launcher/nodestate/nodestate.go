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
	UsesMPI       bool
	// Software is that of the first node to be ready.
	Software *job.Software
}

// Roster is the nodes of one launch.
type Roster struct {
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

// New returns a roster whose nodes are all idle.
func New(config Config) *Roster {
	agents := len(config.Nodes)
	if config.Described {
		agents = 1
	}
	r := &Roster{config: config, states: make([]state, agents), needed: make([]bool, agents)}
	r.networks = newNetworks()
	r.givenUp = map[int]*job.Failure{}
	r.kinds = map[wire.PackedTopology]*topo.Topology{}
	r.Facts = Facts{
		Nodes: slices.Clone(config.Nodes), Problems: map[int]map[int]*job.Failure{}, Builds: map[int][]job.MPIBuild{},
		Circumstances: map[int]mpilib.Circumstances{}, Slingshot: map[int]cxi.State{}, Tasks: map[int][]job.Seat{},
		Warnings: map[int][]string{}, Sites: map[int]framework.Site{},
	}
	return r
}

// Extend takes the launch's nodes after hosts were added. The new ones are idle, and the others may have new aliases.
func (r *Roster) Extend(nodes []place.Node) {
	known := len(r.Nodes)
	r.Nodes = slices.Concat(r.Nodes, nodes[known:])
	r.states = append(r.states, make([]state, len(nodes)-known)...)
	r.needed = append(r.needed, make([]bool, len(nodes)-known)...)

	for i, node := range nodes[:known] {
		for _, alias := range node.Aliases {
			if !slices.Contains(r.Nodes[i].Aliases, alias) {
				r.Nodes[i].Aliases = append([]string{alias}, r.Nodes[i].Aliases...) // The last is the node's own word.
			}
		}
	}
}

// Want returns those of some nodes that were idle, and that now begin to start.
func (r *Roster) Want(now time.Time, nodes []int) (fresh []int) {
	for _, node := range nodes {
		if r.states[node] == idle {
			r.states[node] = starting
			fresh = append(fresh, node)
		}
	}
	r.wanted += len(fresh)
	r.awaited += len(fresh)
	r.progressed(now)
	return fresh
}

// progressed renews the deadline, which is a last resort. Starting a step, a login, a detour and an agent's
// preparation have a node timeout each, and name their own cause.
func (r *Roster) progressed(now time.Time) {
	const stages = 4
	r.wait = deadlines.Wait{}
	if r.awaited > 0 {
		r.wait = deadlines.Begin(now, stages*r.config.NodeTimeout)
	}
}

// Ready takes an agent's description of its node.
func (r *Roster) Ready(now time.Time, said *wire.Ready) error {
	if said.Node < 0 || said.Node >= len(r.states) || r.states[said.Node] != starting {
		return nil
	}
	if r.kinds[said.Topology] == nil {
		kind, err := said.Topology.Unpack()
		if err != nil {
			return err
		}
		r.kinds[said.Topology] = kind
	}
	r.states[said.Node] = ready
	r.awaited--
	r.present++
	r.progressed(now)

	r.UsesMPI = r.UsesMPI || said.UsesMPI
	r.Software = cmp.Or(r.Software, said.Software)
	if said.Circumstances != nil {
		r.Circumstances[said.Node] = *said.Circumstances
	}
	r.networks.add(said.Interfaces)
	if r.awaited == 0 {
		r.describeNetworks()
	}

	if r.config.Described {
		r.kinds[said.Topology].Memory = 0 // the agent has told its own machine's
		for i := range r.Nodes {
			r.Nodes[i].Topology = r.kinds[said.Topology]
		}
	} else {
		r.note(said)
	}
	return nil
}

// note keeps only what is unusual, since most of 10,000 nodes say nothing but their topology.
func (r *Roster) note(said *wire.Ready) {
	node := &r.Nodes[said.Node]
	node.Topology = r.kinds[said.Topology]
	if said.Hostname != node.Name {
		node.Aliases = append(slices.Clip(node.Aliases), said.Hostname)
	}

	if len(said.Problems) > 0 {
		r.Problems[said.Node] = said.Problems
	}
	if len(said.Builds) > 0 {
		r.Builds[said.Node] = said.Builds
	}
	if len(said.Warnings) > 0 {
		r.Warnings[said.Node] = said.Warnings
	}
	if said.Site != nil {
		r.Sites[said.Node] = *said.Site
	}
	if said.Slingshot != nil {
		r.Slingshot[said.Node] = *said.Slingshot
	}
	if len(said.Tasks) > 0 {
		r.Tasks[said.Node] = said.Tasks
		node.Slots = len(said.Tasks)
	}
}

// Lose marks nodes from which nothing more will be heard.
func (r *Roster) Lose(now time.Time, nodes []int, cause job.Cause) {
	for _, node := range nodes {
		r.retire(node, lost)
	}
	r.silence = r.silence || cause == job.CauseNodeSilent
	r.progressed(now)
}

func (r *Roster) retire(node int, final state) {
	switch r.states[node] {
	case starting:
		r.awaited--
	case ready:
		r.present--
	}
	r.states[node] = max(r.states[node], final)
}

// Deadline returns when Tick is next due, or zero.
func (r *Roster) Deadline() time.Time { return r.wait.Due() }

// Tick returns a failure, once, when no node has become ready for too long.
func (r *Roster) Tick(now time.Time) *job.Failure {
	overdue := r.wait.Tick(now)
	if !overdue {
		return nil
	}
	hosts := r.Awaited()
	failure := job.Errorf("tutti's agent on %.200s did not become ready (--node-timeout)", hostlist.Fold(hosts))
	failure.Cause, failure.Host = job.CauseNodeStart, hosts[0]
	return failure
}

// Count returns how many nodes are awaited, and how many have agents or were to.
func (r *Roster) Count() (awaited, all int) { return r.awaited, r.wanted }

// Awaited lists the hosts that are starting.
func (r *Roster) Awaited() []string { return r.hostsIn(starting) }

// Lost lists the hosts that are, and reports whether one of them fell silent.
func (r *Roster) Lost() (hosts []string, silence bool) { return r.hostsIn(lost), r.silence }

// IsLost returns a test for the nodes that are lost by now. It may be used from any goroutine.
func (r *Roster) IsLost() func(node int) bool {
	states := slices.Clone(r.states)
	return func(node int) bool { return node >= 0 && node < len(states) && states[node] == lost }
}

// Present counts the nodes that are ready.
func (r *Roster) Present() int { return r.present }

// IsReady reports whether a node is.
func (r *Roster) IsReady(node int) bool {
	return node >= 0 && node < len(r.states) && r.states[node] == ready
}

// Starting lists the nodes that are.
func (r *Roster) Starting() []int { return r.nodesIn(starting) }

func (r *Roster) nodesIn(wanted state) (nodes []int) {
	for node, s := range r.states {
		if s == wanted {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (r *Roster) hostsIn(wanted state) (hosts []string) {
	for _, node := range r.nodesIn(wanted) {
		hosts = append(hosts, r.Nodes[node].Name)
	}
	return hosts
}
