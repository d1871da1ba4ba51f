package agent

import (
	"context"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/checkup"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
	"tutti/internal/stacks"
	"tutti/internal/wire"
)

// contribute passes on this node's part in a fence, and remembers it for as long as its ranks wait.
func (a *agent) contribute(part job.Fence, done func(job.Fence)) {
	a.tickets++
	ticket := a.tickets
	a.fences[ticket] = part.Members
	a.tree.Contribute(part, func(result job.Fence) {
		delete(a.fences, ticket)
		for _, member := range part.Members {
			if j := a.jobs[member.Job]; j != nil {
				j.met = true
			}
		}
		done(result)
	})
}

func (a *agent) survey(question *wire.Survey) {
	found := &wire.Findings{Node: a.setup.Node, Ticket: question.Ticket}
	for _, members := range a.fences {
		found.Members = append(found.Members, members...)
	}
	ranks, whole := a.running(), len(found.Members)
	for _, r := range ranks {
		all := job.Proc{Job: r.proc.Job, Rank: job.AllRanks}
		waits := slices.ContainsFunc(found.Members[:whole], func(member job.Proc) bool { return member == r.proc || member == all })
		if !waits && r.job.pmi.InBarrier(r.local) {
			waits, found.Members = true, append(found.Members, all)
		}
		found.Ranks = append(found.Ranks, wire.RankFindings{Proc: r.proc, Met: r.job.met || r.job.Layout.Size() == 1, InFence: waits})
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), question.Limit)
		defer cancel()
		switch {
		case question.Stacks:
			a.trace(ctx, ranks, found.Ranks)
		case question.Checkup:
			a.node.examine(question.NoProgram, found)
		case len(question.Dial) > 1:
			found.Checks = checkup.Reach(ctx, question.Dial, a.setup.Host)
		}
		a.post(func() { a.send(&wire.Message{Findings: found}) })
	}()
}

func (a *agent) trace(ctx context.Context, ranks []*rank, found []wire.RankFindings) {
	var tracers sync.WaitGroup
	turns, env := make(chan struct{}, runtime.NumCPU()), a.node.firstEnv
	for i, r := range ranks {
		turns <- struct{}{}
		tracers.Go(func() {
			found[i].Stack = stacks.Of(ctx, a.table, env, r.pid)
			<-turns
		})
	}
	tracers.Wait()
}

// examine makes tutti doctor's checks of this node.
func (n *node) examine(noProgram bool, found *wire.Findings) {
	<-n.served
	spec, env := n.setup.Spec, n.firstEnv
	facts := checkup.Node{
		Dir: spec.Dir, Quota: n.topology.Quota, Slingshot: len(n.slingshot.NICs) > 0,
		NoPMIx: n.noPMIx, Hwloc: n.hwloc, Program: mpilib.OnPath(env),
	}
	facts.CPUs, _ = proc.Affinity(os.Getpid())
	if app := spec.Apps[0]; app.Dir != "" {
		facts.Dir = app.Dir
	}
	if !noProgram {
		facts.Name = spec.Apps[0].Argv[0]
		facts.Program, facts.NotFound = n.programs.find(spec, spec.Apps[0])
	}
	if n.pmix != nil {
		facts.PMIx = n.libpmix.Version.String() + ", " + n.libpmix.Path
	}
	found.Checks, found.MPI, found.Program = facts.Check(), facts.Program.MPI, facts.Program.Path
	if n.setup.Nodes > 1 {
		found.Beacon = checkup.Light(n.setup.Host)
	}
}

// reasonFor looks on the node for what is behind the signal that killed a rank.
func (a *agent) reasonFor(signal syscall.Signal) job.Reason {
	const almostNothing = 1 << 20
	var shm unix.Statfs_t
	switch {
	case signal == syscall.SIGKILL && a.stopSignal == 0:
		killed, sure := a.node.oom.Claim()
		if sure {
			return job.OutOfMemory
		}
		if killed {
			return job.ProbablyOutOfMemory
		}
	case signal == syscall.SIGBUS && unix.Statfs("/dev/shm", &shm) == nil && shm.Blocks > 0 && int64(shm.Bavail)*shm.Bsize < almostNothing:
		return job.SharedMemoryFull
	}
	return 0
}
