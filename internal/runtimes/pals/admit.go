package pals

import (
	"cmp"
	"fmt"
	"net/netip"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
)

// Request is the first job of a launch, once it has its plan.
type Request struct {
	Settings job.Settings
	Policy   job.Policy
	// TaskCPUs is what a scheduler's tasks have asked for, or 0.
	TaskCPUs int
	Plan     *job.Plan
	// Names are those by which the launch knows its nodes, and Hostnames those of the nodes that have another.
	Names     []string
	Hostnames map[int]string
	Programs  Programs
}

// use is a program on a host.
type use struct {
	Program
	host string
}

func (u use) String() string { return wording.Show(u.Name) + " on " + u.host }

// census holds the first program of each kind that has ranks.
type census struct{ cray, other, unknown, spawner *use }

// Admit returns the job, as yet without ports or an identity, or nil if it gets no launch file. The library waits for
// every rank in that file, so either all ranks get one or none does.
func (r Request) Admit() (admitted *Job, warnings []string, err error) {
	found := r.census()
	isAsked := r.Settings.PMI.PALS && found.other == nil
	if found.cray == nil && !isAsked {
		return nil, nil, nil
	}

	refusal := r.refusal(found)
	if refusal != nil {
		return nil, nil, refusal
	}
	hosts, err := r.hosts()
	if err != nil {
		return nil, nil, err
	}

	if !isInBlocks(r.Plan.Layout) {
		warnings = []string{"Cray MPICH has been seen to hang where a node's ranks are not consecutive, as here; " +
			"if it does, map the ranks in blocks"}
	}
	return &Job{Hosts: hostlist.Fold(hosts), CPUsPerRank: r.cpusPerRank()}, warnings, nil
}

func (r Request) census() (found census) {
	hasRanks := map[int]bool{}
	for _, part := range r.Plan.Nodes {
		clear(hasRanks)
		for _, seat := range part.Seats {
			hasRanks[seat.App] = true
		}

		for _, program := range r.Programs.of(part.Node) {
			if hasRanks[program.App] {
				found.add(&use{program, r.Names[part.Node]})
			}
		}
	}
	return found
}

func (c *census) add(u *use) {
	switch u.Library {
	case mpilib.CrayMPICH:
		c.cray = cmp.Or(c.cray, u)
	case mpilib.Unknown:
		c.unknown = cmp.Or(c.unknown, u)
	default:
		c.other = cmp.Or(c.other, u)
	}
	if u.Spawns {
		c.spawner = cmp.Or(c.spawner, u)
	}
}

func (r Request) refusal(found census) *job.Failure {
	build := func(u *use) job.MPIBuild { return mpilib.Program{Library: u.Library}.Build() }
	switch {
	case found.other != nil:
		return job.Clash(found.cray.String(), build(found.cray), found.other.String(), build(found.other))
	case found.unknown != nil && !r.Settings.PMI.PALS:
		const form = "%v uses Cray MPICH, which waits for every rank, and %v links no MPI"
		return job.Errorf(form, found.cray, found.unknown).
			Advise("add --pals if that one starts a Cray MPICH program, or else give it a tutti of its own")
	case r.Settings.Tolerant && found.cray != nil:
		return job.Intolerance(wording.Show(found.cray.Name), build(found.cray))
	case r.Settings.Tolerant:
		return job.Errorf("--with-ft: --pals is for Cray MPICH, which cannot go on after a rank's death").
			Advise("use --max-restarts with checkpoints, or --pals=false for a program of Open MPI 5")
	case found.spawner != nil && r.Settings.Disabled&job.CanSpawn == 0:
		const form = "%s has a call of MPI_Comm_spawn, which tutti cannot serve for Cray MPICH"
		return job.Errorf(form, wording.Show(found.spawner.Name)).
			Advise("add --no-spawn if this run makes no such call, or build it with MPICH or Open MPI")
	}
	return nil
}

// hosts gives names that the library can resolve on every node, as it cannot localhost or an alias of ssh's.
func (r Request) hosts() (hosts []string, err error) {
	for _, node := range nodesOf(r.Plan.Layout) {
		host := r.Names[node]
		address, err := netip.ParseAddr(host)
		if err != nil || address.IsLoopback() {
			host = cmp.Or(r.Hostnames[node], host)
		}

		if len(host) > maxHost {
			const form = "Cray MPICH takes host names of at most %d bytes, and %s is longer"
			return nil, job.Errorf(form, maxHost, wording.Show(host)).Advise("name that host by its address")
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

func isInBlocks(layout job.Layout) bool {
	turns := 0
	for _, block := range layout {
		turns += block.Nodes
	}
	return turns == len(nodesOf(layout))
}

// cpusPerRank is what the user or the allocation has asked for, and otherwise 1, as under srun.
func (r Request) cpusPerRank() int {
	share := r.Policy.Share.Size
	if r.Policy.Share.Floor {
		share = 0
	}
	return cmp.Or(r.TaskCPUs, r.Policy.Map.PE, share, 1)
}

// ChildRefusal is for a spawn of a program that uses Cray MPICH.
func ChildRefusal(name string) *job.Failure {
	return job.Errorf("%s uses Cray MPICH, which tutti cannot spawn", wording.Show(name)).
		Advise("build the child with its parent's MPI")
}

// Unserved judges a running process that has loaded Cray MPICH, and gives nil if it can join its job. isMissing tells
// a file that the process cannot see.
func Unserved(name string, env job.Env, isMissing func(path string) bool) *job.Singleton {
	const permit = "; if it is a serial program, add --allow-singletons"
	file := env.Get(FileVariable)
	switch {
	case file == "":
		return &job.Singleton{
			Reason:  fmt.Sprintf("%s uses Cray MPICH, and has no launch file (%s)", name, FileVariable),
			Advice:  "add --pals; a wrapper or container must then keep the variables PALS_* and PMI_*" + permit,
			Certain: true, Urgent: true,
		}
	case isMissing(file):
		return &job.Singleton{
			Reason:  fmt.Sprintf("%s uses Cray MPICH, and cannot see its launch file %s", name, wording.Show(file)),
			Advice:  "--pals needs that folder in the container too; mount it, or choose another with --tmpdir",
			Certain: true, Urgent: true,
		}
	}
	return nil
}
