// Package alloc finds the nodes that a launch may use: those of a scheduler's allocation, of host lists, or of both.
package alloc

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/textfile"
)

// Allocation is the nodes that a batch system has granted.
type Allocation struct {
	// Scheduler is its name, for messages.
	Scheduler string
	Hosts     []job.Host
	// Order is the index in Hosts of each rank's node, or nil if ranks fill the nodes in blocks.
	Order []int
	// NodesOnly marks a PBS file with one line for each node, which says nothing of how many ranks fit.
	NodesOnly bool

	// shell is the scheduler's own remote shell, up to the host's name, or nil.
	shell []string
	// cpus or cores holds what it has granted of each host, by the name in lower case, if it says so.
	cpus  map[string]topo.Set
	cores map[string][]job.GrantedCore
	// slotSize is the number of CPUs that go with each slot, where that is known to be more than one.
	slotSize int

	SlurmFacts
}

// findAllocation also knows Flux, which must be asked. That hides the variables of a Slurm job in which it runs,
// but not those of other schedulers.
func findAllocation(ctx context.Context, env job.Env, processes proc.Starter) (*Allocation, error) {
	if env.Get("FLUX_URI") != "" && slurmNodes(env) == "" {
		return readFlux(ctx, env, processes)
	}
	return ReadAllocation(env)
}

// ReadAllocation returns the allocation that env describes, or nil outside any.
func ReadAllocation(env job.Env) (*Allocation, error) {
	a := &Allocation{}
	var err error
	switch {
	case inSlurm(env):
		a.Scheduler, err = "Slurm", a.readSlurm(env)
	case env.Get("PBS_NODEFILE") != "":
		a.Scheduler, err = "PBS", a.readPBS(env)
	case inLSF(env):
		a.Scheduler, err = "LSF", a.readLSF(env)
	case env.Get("PE_HOSTFILE") != "":
		a.Scheduler, err = "Grid Engine", a.readGridEngine(env)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, a.unreadable(err)
	}
	return a, nil
}

func (a *Allocation) unreadable(err error) error {
	return job.Errorf("cannot read the %s allocation: %v", a.Scheduler, err).
		Advise("to ignore it, use --launcher local")
}

func (a *Allocation) readPBS(env job.Env) error {
	err := a.readFile(env.Get("PBS_NODEFILE"))
	a.NodesOnly = !slices.ContainsFunc(a.Hosts, func(host job.Host) bool { return host.Slots != 1 })
	a.slotSize, _ = strconv.Atoi(env.Get("NCPUS"))
	return err
}

// readFile reads a line for each slot.
func (a *Allocation) readFile(path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	return a.readList(path, []string{text})
}

func (a *Allocation) readList(source string, lines []string) error {
	listing, err := hostlist.ParseFile(source, strings.Join(lines, "\n"))
	a.Hosts, a.Order = listing.Hosts, listing.Order()
	for i := range a.Hosts {
		a.Hosts[i].Slots, a.Hosts[i].Limited = max(a.Hosts[i].Slots, 1), true
	}
	return err
}
