package agent

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"tutti/internal/crash"
	"tutti/internal/cxi"
	"tutti/internal/gpu"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/pmix"
	"tutti/internal/proc"
	"tutti/internal/scratch"
	"tutti/internal/topo"
	"tutti/internal/wire"
)

// node is what an agent sets up once, for all its jobs. It does not change once served is closed.
type node struct {
	setup    *wire.Setup
	dir      *scratch.Dir
	topology *topo.Topology
	// topologyFile is the XML that ranks may read, or "".
	topologyFile string
	// libpmix is nil when the node has none to offer, and noPMIx then says why. If there is one, pmix is its server.
	// The server starts while the launcher plans, so all three are final only when served is closed.
	libpmix *pmix.Library
	noPMIx  error
	pmix    *pmix.Server
	served  chan struct{}
	// hwloc says which one is in use, or is "".
	hwloc string
	// bare means that the node has no device to look for, and that the user has not forbidden saying so.
	bare bool
	oom  *proc.OOMWatch
	// inherited is the descriptors that ranks get between stderr and their PMI socket.
	inherited []uintptr
	programs  programCache
	// first holds the search for each program of the first job. A PATH on network file systems is worth walking only once.
	first []search
	// tasks holds, by rank, the tasks of srun that run the first job.
	tasks     map[int]*task
	slingshot cxi.State
	// stepVariables are this node's Slingshot credentials, for the ranks.
	stepVariables job.Env
	// ownEnv is the environment with which the agent was started.
	ownEnv job.Env
	// firstEnv is the environment of the first program, whose settings count for the node as a whole.
	firstEnv job.Env
}

func (a *agent) prepare(setup *wire.Setup) {
	if a.setup != nil {
		return
	}
	a.setupOverdue.Stop()
	a.setup, a.node = setup, &node{setup: setup, served: make(chan struct{}), inherited: proc.Inheritance(), ownEnv: os.Environ(), oom: proc.WatchOOM("")}
	a.growTree()
	a.node.firstEnv = a.node.localise(setup.Spec.Env).With(setup.Spec.Apps[0].Env)
	adoptLibrarySettings(a.node.firstEnv)
	if dir := setup.Settings.TempDir; dir != "" {
		_ = os.Setenv("TMPDIR", dir)
	}
	a.busy.Go(scratch.System().Sweep)
	a.busy.Go(func() { reserveFor(likelyRanks(setup)) })
	a.busy.Go(func() {
		defer close(a.node.served)
		serve, err := a.node.prepare(a.table, a.stopping)
		if err != nil {
			a.post(func() { a.fault(0, err) })
			return
		}
		if setup.Describe {
			serve(pmixHost{a}) // what is described depends on whether it starts
		} else {
			defer serve(pmixHost{a})
		}
		ready := a.node.ready()
		a.post(func() { a.send(&wire.Message{Ready: ready}) })
	})
}

// likelyRanks guesses this node's share before there is a plan.
func likelyRanks(setup *wire.Setup) (ranks int) {
	for _, app := range setup.Spec.Apps {
		ranks += cmp.Or(app.Count, runtime.NumCPU()*setup.Nodes)
	}
	return ranks / max(setup.Nodes, 1)
}

// prepare does all that the launcher needs for a plan, and returns the start of the PMIx server, which it does not.
func (n *node) prepare(table *proc.Table, stopping <-chan struct{}) (serve func(pmix.Host), err error) {
	if n.setup.Tasks {
		if err := n.gatherTasks(stopping); err != nil {
			return nil, err
		}
	}
	if dir := n.setup.Settings.TempDir; dir != "" {
		err := unix.Access(dir+"/.", unix.W_OK|unix.X_OK)
		if err != nil {
			return nil, job.Errorf("--tmpdir: cannot write in %s on %s: %v", job.Show(dir), n.setup.Host, err).
				Advise("create it there, or name another directory")
		}
	}
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { n.surveySlingshot(table) })
	if n.dir, err = scratch.System().Create(); err != nil {
		return nil, job.Errorf("on %s, cannot %v", n.setup.Host, err).Advise("set TMPDIR to a directory that you can write")
	}
	var programs []mpilib.Program
	for _, app := range n.setup.Spec.Apps {
		// A program that cannot be found is an error only where it has ranks, which is not known yet.
		program, err := n.programs.find(n.setup.Spec, app)
		if n.first = append(n.first, search{program, err}); err == nil {
			programs = append(programs, program)
		}
	}
	n.bare = !n.setup.Settings.NoTrim && mpilib.HasNoDevices("")
	config, err := n.loadLibraries(programs)
	return func(host pmix.Host) {
		if n.libpmix != nil {
			if n.pmix, n.noPMIx = n.libpmix.Serve(config, host); n.pmix == nil {
				n.libpmix = nil
				crash.Retract()
			}
		}
	}, err
}

// ready describes the node, with what would keep each program from starting on it.
func (n *node) ready() *wire.Ready {
	spec, env, root := n.setup.Spec, n.firstEnv, "/"
	if n.topology.Pretend {
		root = ""
	} else {
		n.topology.Quota = proc.CPUQuota("")
	}
	n.topology.GPUs = gpu.Granted(n.topology.GPUs, env, root)
	hostname, _ := os.Hostname()
	ready := &wire.Ready{Node: n.setup.Node, Hostname: hostname, Tasks: n.taskSeats(), Topology: wire.Pack(n.topology), Problems: map[int]*job.Failure{}}
	if len(n.slingshot.NICs) > 0 || n.slingshot.Credentials != (cxi.Credentials{}) {
		ready.Slingshot = &n.slingshot
	}
	for i, app := range slices.Backward(spec.Apps) {
		program, err := n.check(spec, app, n.first[i])
		if err != nil && !n.setup.Tasks { // each task may have a program of its own
			ready.Problems[i] = job.AsFailure(err)
		}
		ready.UsesMPI = ready.UsesMPI || program.Library != mpilib.Unknown
		if i == 0 && n.setup.Describe {
			ready.Circumstances = n.circumstances(program, env)
		}
	}
	if len(spec.Apps) > 1 && !n.setup.Tasks {
		for _, found := range n.first {
			ready.Builds = append(ready.Builds, found.program.Build())
		}
	}
	return ready
}
