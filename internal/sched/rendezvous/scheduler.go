// Package rendezvous makes one job of a command that something else has started once on each node.
//
// Node 0 listens, and is the launcher. Each other node is a member: it calls node 0, and keeps that line for as long
// as the job lasts. Whenever node 0 asks, a member starts a keeper and an agent, which are then dialled as a tree.
//
// The user's secret protects only the lines. The agents get one that node 0 draws for the launch.
package rendezvous

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
)

// Scheduler finds the nodes by waiting for them.
type Scheduler struct {
	sched.Basic
	// Batch lists the schedulers in whose jobs the nodes may have been started.
	Batch sched.List
	// Build returns the ID of this tutti.
	Build func() string
	// Say tells the user what a node is waiting for.
	Say func(line string)
}

// Profile describes a scheduler that has no variables.
func (Scheduler) Profile() sched.Profile {
	return sched.Profile{Name: "rendezvous", Method: job.ByRendezvous, OnRequest: true}
}

// Detect is false, since only a command can ask for a rendezvous.
func (Scheduler) Detect(job.Env) bool { return false }

// Find is for node 0, and returns when all others have joined.
func (s Scheduler) Find(ctx context.Context, command job.Command, _ proc.Starter) (*sched.Allocation, error) {
	if sched.IsDescribed(command) {
		names := make([]string, command.Rendezvous.Nodes)
		for index := range names {
			names[index] = fmt.Sprint("node", index)
		}
		return allocationOf(s, names), nil
	}

	m, err := s.convene(command)
	if err != nil {
		return nil, err
	}
	names, err := m.awaitAll(ctx)
	if err != nil {
		m.dismiss(job.AsFailure(err).Status)
		return nil, err
	}
	m.port.lend()

	a := allocationOf(newGathering(s, m, names), names)
	if slices.ContainsFunc(m.parts, func(part job.NodePart) bool { return !part.Equal(m.parts[0]) }) {
		a.Parts = m.parts
	}
	for i, part := range a.Parts {
		a.Hosts[i].Slots, a.Hosts[i].Max = part.Ranks, part.Ranks
	}
	return a, nil
}

// CallOff is for a node 0 that has failed before Find. The others cannot tell that from a node that is slow to start,
// so it meets them all the same, and dismisses them.
func (s Scheduler) CallOff(ctx context.Context, command job.Command, cause error) {
	command.Quiet = false // The notice is all that is said of the failure during the wait.
	m, err := s.convene(command)
	if err != nil {
		return
	}
	defer m.dismiss(job.StatusTutti)

	ctx, cancel := deadlines.WithLimit(ctx, m.limit)
	defer cancel()
	m.awaitAloud(ctx, time.Second, m.isDecided, func() string {
		return fmt.Sprintf("%v; waiting for %s to start, only to be dismissed", cause, nodeList(m.roster.Missing()))
	})
}

// allocationOf states no slots, so each node has one for each core that its tutti may use.
func allocationOf(scheduler sched.Scheduler, names []string) *sched.Allocation {
	a := &sched.Allocation{Scheduler: scheduler, Here: names[0], StartsAgents: true, NodesOnly: true}
	for _, name := range names {
		a.Hosts = append(a.Hosts, job.Host{Name: name})
	}
	return a
}

// sayFor returns Say, unless the command is to be quiet.
func (s Scheduler) sayFor(command job.Command) func(string) {
	if command.Quiet {
		return func(string) {}
	}
	return s.Say
}

// gathering is the Scheduler of a meeting to which all nodes have come.
type gathering struct {
	Scheduler
	meeting *meeting
	names   []string
	indexes map[string]int
}

func newGathering(s Scheduler, m *meeting, names []string) *gathering {
	g := &gathering{Scheduler: s, meeting: m, names: names, indexes: map[string]int{}}
	for index, name := range names {
		g.indexes[name] = index
	}
	return g
}

// Method marks the route of node 0, whose agent is left to the usual one.
func (g *gathering) Method(cluster *sched.Cluster, usual start.Method, config start.Config) start.Method {
	if !cluster.ByScheduler() {
		return usual
	}
	for i, route := range cluster.Routes {
		cluster.Routes[i].Direct = route.Host == g.names[0]
	}
	return newMethod(g, usual, config)
}

// Withdrawn lists the nodes whose members have gone.
func (g *gathering) Withdrawn(context.Context, start.Config) (hosts []string) {
	for index, name := range g.names {
		if index > 0 && !g.meeting.stateOf(index).present {
			hosts = append(hosts, name)
		}
	}
	return hosts
}

// Life ends when a member has had an ending signal.
func (g *gathering) Life() context.Context { return g.meeting.life }

// AwaitReturn counts a node as back once it has a member, and nothing is left there of its last agent.
func (g *gathering) AwaitReturn(ctx context.Context, lost []string, wanted int) []string {
	var indexes []int
	for _, host := range lost {
		indexes = append(indexes, g.indexes[host])
	}

	var back []string
	for _, index := range g.meeting.awaitIdle(ctx, indexes, wanted) {
		back = append(back, g.names[index])
	}
	return back
}

// Dismiss has all members exit.
func (g *gathering) Dismiss(status int) { g.meeting.dismiss(status) }
