// Package node is what an agent sets up once for all its jobs: libraries, topology, credentials and a directory.
// A Node does not change once Prepare has returned, so any goroutine may use it.
package node

import (
	"cmp"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/hw/cxi"
	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pmix"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/start"
	"tutti/internal/start/keeper"
	"tutti/internal/sys/crash"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// Step names a piece of work that could hang, such as "reading ./app", until done is called.
type Step func(name string) (done func())

// Config is what a node is prepared from.
type Config struct {
	Setup *wire.Setup
	// OwnEnv is the environment with which the agent was started.
	OwnEnv    job.Env
	Processes proc.Starter
	// Host receives libpmix's upcalls.
	Host pmix.Host
	Step Step
	// Root stands in for / where the drivers' files are read.
	Root string
}

func (c Config) root() string { return cmp.Or(c.Root, "/") }

// Node is a prepared node.
type Node struct {
	Setup    *wire.Setup
	Topology *topo.Topology
	// Confinement holds the CPUs of unbound ranks, where the job has fewer than the agent's own mask.
	Confinement topo.Set
	// FirstEnv is the environment of the first program, whose settings count for the node as a whole.
	FirstEnv  job.Env
	Engines   *Engines
	Forwarder *Forwarder
	PALS      *PALS
	Wrapped   WrappedRanks
	Segments  *scratch.Segments

	config    Config
	home      start.Home
	dir       *scratch.Dir
	libraries libraries
	slingshot slingshot
	oom       *proc.OOMWatch
	programs  programs
	hosts     hosts
	warnings  []string
	site      *framework.Site
	// storePort is nil unless the user has chosen one.
	storePort *hostaddr.Claim
	// interfaces is empty in a launch of one node.
	interfaces []hostaddr.Interface
	python     pythonHook
	// first holds the search for each program of the first job. A PATH on network file systems is worth one walk only.
	first []search
	// served starts the PMIx server, or says why there is none.
	served      func() (*pmix.Server, error)
	hasLoopback func() bool
}

// Prepare does all that the launcher needs for a plan. It changes the environment of the process, for its C libraries,
// and its limits and signals, for its ranks.
func Prepare(config Config) (*Node, error) {
	home := ownHome(config)
	config.Setup = setupAt(home, config.Setup)
	setup := config.Setup
	n := &Node{Setup: setup, config: config, home: home}
	n.Engines = &Engines{node: n, used: map[string]keeper.Containers{}}
	n.Forwarder = &Forwarder{node: n, folders: map[string]string{}}
	n.PALS = &PALS{node: n}
	n.warnings = slices.Concat(setup.Warnings, adoptLimits(setup))
	if setup.Settings.Tolerant {
		signal.Ignore(syscall.SIGPIPE) // ranks inherit this, or a send to a dead peer could kill them
	}
	n.findPrograms()
	err := n.makeDirectory()
	if err != nil {
		return nil, err
	}

	var beside sync.WaitGroup
	if setup.Nodes > 1 || setup.Traits.Open {
		beside.Go(func() { n.interfaces = hostaddr.Interfaces() })
	}
	beside.Go(func() { n.oom = proc.WatchOOM("") })
	beside.Go(func() {
		defer config.Step("asking for Slingshot credentials")()
		n.slingshot = surveySlingshot(config, n.FirstEnv)
	})
	err = n.load()
	beside.Wait()
	if err != nil {
		n.Close()
		return nil, err
	}

	if setup.Settings.Framework != "" {
		n.site, err = site(config, n.FirstEnv)
	}
	if err != nil {
		n.Close()
		return nil, job.Errorf("--framework: cannot find a free port on %s: %v", setup.Host, err)
	}

	n.storePort, err = claimStorePort(setup)
	if err != nil {
		n.Close()
		return nil, err
	}

	n.served = sync.OnceValues(n.serve)
	n.hasLoopback = sync.OnceValue(loopbackIsUp)
	return n, nil
}

// findPrograms keeps its errors, which count only where a program has ranks. That is not known yet.
func (n *Node) findPrograms() {
	for _, app := range n.Setup.Spec.Apps {
		n.first = append(n.first, n.search(n.Setup.Spec, app))
	}
}

func (n *Node) makeDirectory() error {
	defer n.config.Step("making its temporary directory")()
	setup := n.Setup
	n.FirstEnv = localise(n.config, setup.Spec.Env).With(setup.Spec.Apps[0].Env)
	adoptLibrarySettings(n.FirstEnv)

	if dir := setup.Settings.TempDir; dir != "" {
		err := unix.Access(dir+"/.", unix.W_OK|unix.X_OK)
		if err != nil {
			return job.Errorf("--tmpdir: cannot write in %s on %s: %v", wording.Show(dir), setup.Host, err).
				Advise("create it there, or name another directory")
		}
		_ = os.Setenv("TMPDIR", dir)
	}

	area := scratch.System()
	if setup.Settings.TempDir == "" && n.hidesTemp() && unix.Access(area.Shared, unix.W_OK|unix.X_OK) == nil {
		area.Temp = area.Shared
	}

	var err error
	n.dir, err = area.Create()
	if err != nil {
		return job.Errorf("on %s, cannot %v", setup.Host, err).Advise("set TMPDIR to a directory that you can write")
	}
	n.Segments = n.dir.Segments()
	return nil
}

func (n *Node) load() (err error) {
	var found []mpilib.Program
	for _, s := range n.first {
		if s.err == nil {
			found = append(found, s.program)
		}
	}

	defer n.config.Step("loading libpmix and hwloc, and discovering the node")()
	n.libraries, err = loader{setup: n.Setup, env: n.FirstEnv, dir: n.dir.Path, programs: found}.load()
	if err != nil {
		return err
	}
	n.Topology = n.libraries.topology
	if n.libraries.pmix != nil {
		adoptEncoding(n.Setup, n.expectedPrograms)
	}

	root := ""
	if !n.Topology.Pretend {
		n.keepToGrant()
		root, n.Topology.Quota = n.config.root(), proc.CPUQuota("")
	}
	n.Topology.Memory = proc.MemoryLimit("")
	n.Topology.GPUs = gpu.Granted(n.Topology.GPUs, n.FirstEnv, root, n.Setup.Rules.GPUGrant...)
	n.warnings = append(n.warnings, foreignGPUWarnings(n.config)...)
	return nil
}

func (n *Node) keepToGrant() {
	var warnings []string
	n.Topology, warnings = withinGrant(n.Setup.Grant, n.libraries.whole, n.Topology)
	n.warnings = append(n.warnings, warnings...)
	if len(n.Topology.CPUs) < len(n.libraries.topology.CPUs) {
		n.Confinement = n.Topology.All()
	}
}

func (n *Node) search(spec job.Spec, app job.App) search {
	defer n.config.Step("reading " + wording.Show(app.Argv[0]))()
	program, err := n.programs.find(spec, app)
	if err == nil {
		n.readInterpreters(program.Path)
	}
	return search{program, err}
}

// readInterpreters opens the files that a script's exec will. If a file system held up the exec itself, Go might halt
// the whole agent, which then could not say where it is stuck.
func (n *Node) readInterpreters(script string) {
	const kernelsDepth = 4
	words := mpilib.Interpreter(script)
	for depth := 0; depth < kernelsDepth && len(words) > 0; depth++ {
		done := n.config.Step("reading " + wording.Show(words[0]))
		words = mpilib.Interpreter(words[0])
		done()
	}
}

func (n *Node) serve() (*pmix.Server, error) {
	if n.libraries.pmix == nil {
		return nil, n.libraries.noPMIx
	}
	defer n.config.Step("starting the PMIx server")()
	config := n.libraries.server
	config.Identify, config.MeetsOthers = n.Wrapped.identify, mayMeetOthers(n.Setup)
	server, err := n.libraries.pmix.Serve(config, n.config.Host)
	if err != nil {
		crash.Retract()
	}
	return server, err
}

// PMIx returns the node's server, or nil. The first call starts it, which can be done while the launcher plans.
func (n *Node) PMIx() *pmix.Server {
	server, _ := n.served()
	return server
}

// Ready describes the node, with what would keep each program from starting on it.
func (n *Node) Ready() *wire.Ready {
	setup := n.Setup
	hostname, _ := os.Hostname()
	ready := &wire.Ready{Node: setup.Node, Hostname: hostname, Topology: wire.Pack(n.Topology), Warnings: n.warnings}
	ready.Site, ready.Interfaces = n.site, n.interfaces
	if setup.Record {
		ready.Software = n.software()
	}
	if state := n.slingshot.state; len(state.NICs) > 0 || state.Credentials != (cxi.Credentials{}) {
		ready.Slingshot = &state
	}
	ready.UsesMPI = slices.ContainsFunc(n.first, func(s search) bool { return s.program.Library != mpilib.Unknown })

	hasPMIx, noPMIx := n.libraries.pmix != nil, n.libraries.noPMIx
	if setup.Describe { // what is described depends on whether the server starts
		server, err := n.served()
		hasPMIx, noPMIx = server != nil, err
		ready.Circumstances = new(n.circumstances(n.first[0].program, n.FirstEnv))
		use := n.containerOf(setup.Spec.Apps[0], n.first[0], n.FirstEnv)
		ready.Circumstances.PythonFolder = n.pythonFolder(n.first[0].program, use)
		ready.Circumstances.Others = use.Described(n.Directory(), n.FirstEnv)
		ready.Warnings = slices.Concat(ready.Warnings, warningsOf(use))
	}
	if setup.Traits.Tasks { // each may have a program of its own
		return ready
	}

	ready.Problems = map[int]*job.Failure{}
	for i, app := range setup.Spec.Apps {
		problem := n.check(cmp.Or(app.Dir, setup.Spec.Dir), app.Argv[0], n.first[i], hasPMIx, noPMIx)
		problem = cmp.Or(problem, n.checkGPUs(setup.Spec, app))
		if problem != nil {
			ready.Problems[i] = problem
		}
		if len(setup.Spec.Apps) > 1 {
			ready.Builds = append(ready.Builds, n.first[i].program.Build())
		}
	}
	return ready
}

func (n *Node) software() *job.Software {
	build := n.first[0].program.Build()
	found := &job.Software{MPI: build.Name, MPIFile: build.File}
	if n.libraries.pmix != nil {
		found.LibPMIx = n.libraries.pmix.Version.String()
	}
	return found
}

// Register comes before a job's ranks start. It writes any launch file, and tells libpmix of the job.
func (n *Node) Register(launch *wire.Launch, here job.NodePlan) error {
	if len(here.Seats) > 0 {
		n.Segments.Claim(mpilib.SegmentMarks(launch.Name)...)
	}

	err := n.PALS.begin(launch, here)
	if err != nil {
		return err
	}

	server := n.PMIx()
	if server == nil {
		return nil
	}
	hosts, err := n.hosts.expand(launch.Hosts)
	if err != nil {
		return err
	}
	return server.Register(pmix.Job{
		ID: launch.Job, Name: launch.Name, Apps: launch.Spec.Apps, Layout: launch.Layout, Hosts: hosts,
		Universe: launch.Universe, Here: here, Topology: n.Topology,
		Parent: launch.Parent, ParentRank: launch.ParentRank, Offset: launch.Offset,
		Key: mpilib.KeyOf(launch.Name, slices.Concat(launch.Spec.Env, launch.Spec.Apps[0].Env)),
	})
}

// Crowds reports whether some ranks outnumber the real CPUs of a machine that is only described, as the plan cannot.
func (n *Node) Crowds(ranks int) bool { return n.Topology.Pretend && ranks > runtime.NumCPU() }

// TopologyFile returns the XML that ranks with some environment may read, or "".
func (n *Node) TopologyFile(env job.Env) string {
	if mpilib.OwnTopology(env) {
		return ""
	}
	return n.libraries.topologyFile
}

// Directory is the launch's own on this node.
func (n *Node) Directory() string { return n.dir.Path }

// RemoveDeadLaunches removes what the user's dead launches left on the node, and ends their containers.
func (n *Node) RemoveDeadLaunches() {
	keeper.EndContainersOfTheDead(n.config.Processes)
	scratch.System().RemoveStale()
}

// Close removes the launch's files.
func (n *Node) Close() {
	if n.storePort != nil {
		n.storePort.Release()
	}
	n.python.close()
	n.Segments.Close()
	n.dir.Remove()
}
