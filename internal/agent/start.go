package agent

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"sync"

	"tutti/internal/gpu"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
	"tutti/internal/topo"
	"tutti/internal/wire"
)

// maxTerminals is how many ranks of a node get a pseudo-terminal. The kernel has about 3,000 for all users.
const maxTerminals = 512

// plumbing is the descriptors that join a rank to its agent.
type plumbing struct{ stdin, stdout, stderr, pmi proc.Channel }

func (p *plumbing) channels() []proc.Channel {
	return []proc.Channel{p.stdin, p.stdout, p.stderr, p.pmi}
}

// reserveFor makes room for the descriptors of some ranks: three that stay, and a connection to libpmix.
func reserveFor(ranks int) {
	const perRank, own = 4, 16
	proc.ReserveDescriptors(own + perRank*ranks)
}

// devNull is the stdin of the ranks that read none.
var devNull = sync.OnceValues(func() (*os.File, error) { return os.Open(os.DevNull) })

// terminalSize is that of the ranks' stdout, or nil if it is a pipe.
func (n *node) terminalSize() *wire.WindowSize {
	switch n.setup.Settings.Buffering {
	case job.BufferFully:
		return nil
	case job.BufferNone, job.BufferLines:
		return cmp.Or(n.setup.Terminal, &wire.WindowSize{Rows: 24, Columns: 80})
	}
	return n.setup.Terminal
}

func (n *node) plumb(local int) (p plumbing, err error) {
	if size := n.terminalSize(); size != nil && local < maxTerminals {
		// Programs buffer by line only on a terminal. Where there is none to be had, a pipe still works.
		p.stdout, _ = proc.TerminalFrom(size.Rows, size.Columns)
	}
	if p.stdout.Ours == nil {
		p.stdout, err = proc.PipeFrom()
	}
	if err == nil {
		p.stderr, err = proc.PipeFrom()
	}
	if err == nil {
		p.pmi, err = proc.SocketPair()
	}
	return p, err
}

func (a *agent) startRank(j *localJob, local int, recipe *recipe) (*rank, error) {
	n, seat := a.node, j.here.Seats[local]
	r := &rank{job: j, local: local, proc: job.Proc{Job: j.Job, Rank: seat.Rank}}
	if t := n.taskOf(j, seat); t != nil {
		return r, n.startTask(r, t)
	}
	env, err := n.rankEnv(r, recipe)
	if err != nil {
		return nil, err
	}
	cmd := proc.Command{Path: recipe.path, Argv: recipe.Argv, Env: env, Dir: recipe.Dir, DieWithParent: true}
	if seat.Bound && !n.topology.Pretend {
		cmd.CPUs = seat.CPUs
	}
	if memory := j.Spec.Policy.Memory; memory.Mode != 0 && !n.topology.Pretend {
		cmd.Memory = proc.MemoryPolicy{Interleave: memory.Mode == job.MemoryInterleave, Domains: memory.Domains}
		if len(memory.Domains) == 0 {
			for domain := range n.topology.Touched(topo.NUMA, seat.CPUs).All() {
				cmd.Memory.Domains.Add(n.topology.Domains[domain])
			}
		}
	}
	if r.plumbing, err = n.plumb(local); err == nil {
		var child *proc.Process
		if child, err = a.fork(r, cmd); err == nil {
			r.process, r.pid = child, child.PID
		}
	}
	for _, channel := range r.channels() {
		if err != nil {
			channel.Discard()
		} else {
			channel.Handed()
		}
	}
	if err != nil {
		return nil, startFailure(n.setup.Host, recipe.Argv[0], recipe.path, err)
	}
	return r, nil
}

func (n *node) rankEnv(r *rank, recipe *recipe) (job.Env, error) {
	identity := mpilib.Identity{Rank: r.proc.Rank, Size: r.job.Layout.Size(), LocalRank: r.local, LocalSize: len(r.job.here.Seats)}
	own := append(identity.Variables(), "PMI_FD="+strconv.Itoa(3+len(n.inherited)))
	if n.setup.Settings.HydraNames {
		own = own.Without(mpilib.OfOpenMPI)
	}
	if recipe.env.Has("SLURM_JOB_ID") {
		own = append(own, identity.SlurmVariables()...)
	}
	if n.pmix != nil {
		connect, err := n.pmix.Admit(r.proc)
		if err != nil {
			return nil, err
		}
		own = append(own, connect.Without(recipe.env.Has)...)
	}
	if n.setup.Settings.NearestNIC {
		if nic := n.nearestNIC(r.job.here.Seats[r.local].CPUs, r.local); nic != "" {
			own = append(own, "FI_CXI_DEVICE_NAME="+nic)
		}
	}
	var gpus []topo.Device
	for _, i := range r.job.here.Seats[r.local].GPUs {
		gpus = append(gpus, n.topology.GPUs[i])
	}
	if len(gpus) > 0 {
		return gpu.Confine(recipe.env.With(own), gpus), nil
	}
	return recipe.env.With(own), nil
}

func (a *agent) fork(r *rank, cmd proc.Command) (*proc.Process, error) {
	stdin := uintptr(0)
	switch reader := r.job.Stdin; {
	case reader == r.proc.Rank && a.setup.Local:
		// The rank reads the caller's own descriptor, so what it leaves is still there afterwards.
		cmd.Group = a.setup.TerminalGroup
		r.onTerminal = cmd.Group != 0
	case reader == r.proc.Rank || reader == job.AllRanks:
		var err error
		if r.stdin, err = proc.PipeTo(); err != nil {
			return nil, err
		}
		stdin = r.stdin.Theirs
	default:
		null, err := devNull()
		if err != nil {
			return nil, err
		}
		stdin = null.Fd()
	}
	cmd.Files = slices.Concat([]uintptr{stdin, r.stdout.Theirs, r.stderr.Theirs}, a.node.inherited, []uintptr{r.pmi.Theirs})
	return a.table.StartScript(cmd)
}
