// Package sched says what tutti needs of a batch system, and finds the nodes that a launch may use: those of an
// allocation, of host lists, or of both. Its subpackages are the schedulers, and it names none of them.
package sched

import (
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	"tutti/internal/start"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/textfile"
)

// Allocation is the nodes that a batch system has granted. Only Scheduler and Hosts must be set.
type Allocation struct {
	Scheduler Scheduler
	Hosts     []job.Host
	// Order is the index in Hosts of each rank's node, or nil if ranks fill the nodes in blocks.
	Order []int
	// NodesOnly marks a list with one line for each node, which says nothing of how many ranks fit.
	NodesOnly bool
	// Divisible means that a node's only task stands for all that the job has there, which several ranks may divide.
	Divisible bool
	// Parts holds what each node runs, if each was told for itself and they differ.
	Parts []job.NodePart
	// Here is the scheduler's name for the node on which this process runs, or "".
	Here string
	// HostNames holds those of the nodes whose host names are not their names in Hosts, as far as that is known.
	HostNames map[string]string

	// StartsAgents means that the scheduler's own method is to start this launch's agents, and so confines them.
	StartsAgents bool
	// LikeLogin means that this method only stands in for a remote shell. The launcher then starts its own node's
	// agent, and sends the others its limits and their grants.
	LikeLogin bool
	// Shell is the scheduler's own remote shell, up to the host's name, or nil.
	Shell []string

	// CPUs is how many of what the scheduler calls CPUs the job has on each node.
	CPUs map[string]int
	// GrantedCPUs or GrantedCores says which those are, by the host's name in lower case.
	GrantedCPUs  map[string]topo.Set
	GrantedCores map[string][]start.GrantedCore
	// Memory is how many bytes the job has on each node, as far as the scheduler has said.
	Memory map[string]int64
	// End is when the job was to reach its time limit as it started, or zero if the scheduler must be asked.
	End time.Time
	// SlotSize is the number of CPUs that go with each slot, where that is known to be more than one.
	SlotSize int

	// Share, ThreadsPerCore and Defaults are what the job has asked for each task. The user's flags override them.
	Share          job.Share
	ThreadsPerCore int
	Defaults       job.Defaults

	// Warnings tell of nodes that the job has lost, and of questions to the scheduler that failed.
	Warnings []string
	// SlotsAdvice, if set, says where the slots come from, for a launch that has too few.
	SlotsAdvice string
	// GPUDoubt, if set, is the failure of a launch on nodes with GPUs whose agents the scheduler does not start.
	GPUDoubt *job.Failure
}

// Unreadable is the failure of a launch whose allocation cannot be read.
func Unreadable(scheduler Scheduler, err error) error {
	return job.Errorf("cannot read the %s allocation: %v", scheduler.Profile().Name, err).
		Advise("to ignore it, use --launcher local")
}

// ReadFile takes the hosts from a file with a line for each slot.
func (a *Allocation) ReadFile(path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	return a.ReadList(path, []string{text})
}

// ReadList takes the hosts from the lines of a host file. Errors name source.
func (a *Allocation) ReadList(source string, lines []string) error {
	listing, err := hostlist.ParseFile(source, strings.Join(lines, "\n"))
	a.Hosts, a.Order = listing.Hosts, listing.Order()
	for i := range a.Hosts {
		a.Hosts[i].Slots, a.Hosts[i].Limited = max(a.Hosts[i].Slots, 1), true
	}
	return err
}

// Names lists the nodes by the scheduler's names for them.
func (a *Allocation) Names() []string {
	names := make([]string, len(a.Hosts))
	for i, host := range a.Hosts {
		names[i] = host.Name
	}
	return names
}

// Lacks reports whether one of some hosts matches none of the names in Hosts.
func (a *Allocation) Lacks(hosts ...job.Host) bool {
	index := IndexOf(a.Hosts)
	return slices.ContainsFunc(hosts, func(host job.Host) bool {
		_, found := lookUp(index, host)
		return !found
	})
}

// IsHere reports whether a host is this machine, by any name.
func (a *Allocation) IsHere(host job.Host) bool { return hostaddr.IsLocal(host) || a.Here == host.Name }

// hostName gives the name by which all but the scheduler know a node.
func (a *Allocation) hostName(node job.Host) job.Host {
	if name, differs := a.HostNames[node.Name]; differs {
		node.Name = name
	}
	return node
}
