package node

import (
	"cmp"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/agent/checks"
	"tutti/internal/debug/stacks"
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// Examine makes tutti doctor's checks. noProgram means that they are for the MPI on PATH.
func (n *Node) Examine(noProgram bool, found *wire.Findings) {
	server, noPMIx := n.served()
	spec, app := n.Setup.Spec, n.Setup.Spec.Apps[0]
	facts := checks.Node{
		Dir: cmp.Or(app.Dir, spec.Dir), Quota: n.Topology.Quota, Slingshot: len(n.slingshot.state.NICs) > 0,
		NoPMIx: noPMIx, Hwloc: n.libraries.hwloc, Program: mpilib.OnPath(n.FirstEnv), Services: n.Setup.Rules.Services,
	}
	facts.CPUs, _ = proc.Affinity(os.Getpid())
	if !noProgram {
		facts.Name, facts.Program, facts.NotFound = app.Argv[0], n.first[0].program, n.first[0].err
	}
	if server != nil {
		facts.PMIx = n.libraries.pmix.Version.String() + ", " + n.libraries.pmix.Path
	}

	found.Checks, found.MPI, found.Program = facts.Check(), facts.Program.MPI, facts.Program.Path
	found.Library = facts.Program.Library
	if n.Setup.Nodes > 1 {
		found.Beacon = checks.Light(n.Setup.Host)
	}
}

// ReasonFor looks on the node for what is behind a signal that has killed a rank, and that tutti did not send.
func (n *Node) ReasonFor(signal syscall.Signal) job.Reason {
	switch signal {
	case syscall.SIGKILL:
		killed, sure := n.oom.Claim()
		if sure {
			return job.OutOfMemory
		}
		if killed {
			return job.ProbablyOutOfMemory
		}
	case syscall.SIGBUS:
		const almostNothing = 1 << 20
		var shm unix.Statfs_t
		err := unix.Statfs("/dev/shm", &shm)
		if err == nil && shm.Blocks > 0 && int64(shm.Bavail)*shm.Bsize < almostNothing {
			return job.SharedMemoryFull
		}
	}
	return 0
}

// StackReader returns one that finds py-spy where the ranks would.
func (n *Node) StackReader() stacks.Reader {
	return stacks.Reader{Processes: n.config.Processes, Path: n.FirstEnv.Get("PATH")}
}
