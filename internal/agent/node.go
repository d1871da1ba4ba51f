package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tutti/internal/cxi"
	"tutti/internal/gpu"
	"tutti/internal/hwloc"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/pmix"
	"tutti/internal/proc"
	"tutti/internal/scratch"
	"tutti/internal/topo"
	"tutti/internal/wire"
)

// node is what an agent sets up once, for all its jobs. It does not change afterwards.
type node struct {
	setup    *wire.Setup
	dir      *scratch.Dir
	topology *topo.Topology
	// topologyFile is the XML that ranks may read, or "".
	topologyFile string
	// pmix is nil when there is no server, and noPMIx then says why.
	pmix        *pmix.Server
	noPMIx      error
	libpmix     string
	pmixVersion pmix.Version
	// hwloc says which one is in use, or is "".
	hwloc string
	// bare means that the node has no device to look for, and that the user has not forbidden saying so.
	bare bool
	// plain means that no program of the launch can use libpmix or the topology's XML.
	plain bool
	// oomKills counts the kills that came before the launch, or have been put down to a rank. It is the loop's to change.
	oomKills int
	// inherited is the descriptors that ranks get between stderr and their PMI socket.
	inherited []uintptr
	programs  programCache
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
	a.setup, a.node = setup, &node{setup: setup, inherited: proc.Inheritance(), ownEnv: os.Environ(), oomKills: proc.OOMKills()}
	a.growTree()
	a.node.firstEnv = a.node.localise(setup.Spec.Env).With(setup.Spec.Apps[0].Env)
	adoptLibrarySettings(a.node.firstEnv)
	if dir := setup.Settings.TempDir; dir != "" {
		_ = os.Setenv("TMPDIR", dir)
	}
	a.busy.Go(scratch.System().Sweep)
	a.busy.Go(func() { reserveFor(likelyRanks(setup)) })
	a.busy.Go(func() {
		var ready *wire.Ready
		var err error
		if setup.Tasks {
			err = a.node.gatherTasks(a.stopping)
		}
		if err == nil {
			err = a.node.prepare(pmixHost{a})
		}
		if err == nil {
			a.node.surveySlingshot(a.table)
			ready = a.node.ready()
		}
		a.post(func() {
			if err != nil {
				a.fault(0, err)
				return
			}
			a.send(&wire.Message{Ready: ready})
		})
	})
}

// likelyRanks guesses this node's share before there is a plan.
func likelyRanks(setup *wire.Setup) (ranks int) {
	for _, app := range setup.Spec.Apps {
		ranks += cmp.Or(app.Count, runtime.NumCPU()*setup.Nodes)
	}
	return ranks / max(setup.Nodes, 1)
}

func (n *node) prepare(host pmix.Host) (err error) {
	if n.dir, err = scratch.System().Create(); err != nil {
		return job.Errorf("on %s, cannot %v", n.setup.Host, err).Advise("set TMPDIR to a directory that you can write")
	}
	var programs []mpilib.Program
	for _, app := range n.setup.Spec.Apps {
		// A program that cannot be found is an error only where it has ranks, which is not known yet.
		if program, err := n.programs.find(n.setup.Spec, app); err == nil {
			programs = append(programs, program)
		}
	}
	n.bare = !n.setup.Settings.NoTrim && mpilib.HasNoDevices("")
	// Each task of srun may have a program of its own.
	n.plain = !n.setup.Tasks && !n.setup.Describe && len(programs) == len(n.setup.Spec.Apps) &&
		!slices.ContainsFunc(programs, func(p mpilib.Program) bool { return !p.Plain })
	hwloc.SkipPlugins(n.needsDevices(), n.setup.Settings.Machine.Given() || mpilib.OwnTopology(n.firstEnv))
	library, err := n.openPMIx(programs)
	if err != nil {
		return err
	}
	loaded, sameHwloc, err := n.loadTopology(library, programs)
	if err != nil || library == nil {
		return err
	}
	config := pmix.Config{Hostname: n.setup.Host, Dir: n.dir.Path, Share: n.setup.Settings.Sharing != job.ShareOff}
	if sameHwloc {
		config.Topology = loaded.Pointer()
	}
	n.libpmix, n.pmixVersion = library.Path, library.Version
	n.pmix, n.noPMIx = library.Serve(config, host)
	return nil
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
		program, err := n.check(spec, app)
		if err != nil && !n.setup.Tasks { // each task may have a program of its own
			ready.Problems[i] = job.AsFailure(err)
		}
		ready.UsesMPI = ready.UsesMPI || program.Library != mpilib.Unknown
		if i == 0 && n.setup.Describe {
			ready.Circumstances = n.circumstances(program, env)
		}
	}
	return ready
}

// adoptLibrarySettings gives the libraries in this process the user's settings, and hides an outer launcher from them.
func adoptLibrarySettings(user job.Env) {
	for _, entry := range job.Env(os.Environ()).Only(mpilib.IsIdentity) {
		name, _, _ := strings.Cut(entry, "=")
		_ = os.Unsetenv(name)
	}
	for _, entry := range user.Only(job.Names("PMIX_*", "HWLOC_*", "TMPDIR")).Without(mpilib.IsIdentity) {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
}

// openPMIx returns the best usable libpmix, or nil. Only a library that the user named must load.
func (n *node) openPMIx(programs []mpilib.Program) (*pmix.Library, error) {
	switch named := n.setup.Settings.LibPMIx; {
	case named == job.NoLibrary:
		n.noPMIx = fmt.Errorf("--libpmix is %s", named)
		return nil, nil
	case named != "":
		library, err := pmix.Open(named)
		if err != nil {
			return nil, job.Errorf("--libpmix on %s: %v", n.setup.Host, err).Advise("name a libpmix.so of version 4.2 to 6")
		}
		return library, nil
	case n.plain, len(programs) > 0 && !slices.ContainsFunc(programs, mpilib.Program.MayUsePMIx):
		n.noPMIx = fmt.Errorf("the first job did not need it")
		return nil, nil
	}
	for path := range mpilib.PMIxCandidates(programs, n.firstEnv, n.findCommand) {
		library, err := pmix.Open(path)
		if err == nil {
			return library, nil
		}
		if n.noPMIx == nil {
			n.noPMIx = err
		}
	}
	return nil, nil
}

func (n *node) findCommand(name string) string {
	path, _ := proc.Find(name, slices.Concat(n.setup.Spec.Env, n.setup.Spec.Apps[0].Env).Get("PATH"))
	return path
}

// loadTopology discovers the node, once. It prefers libpmix's own hwloc, whose result libpmix can use as it is.
func (n *node) loadTopology(library *pmix.Library, programs []mpilib.Program) (loaded *hwloc.Topology, sameHwloc bool, err error) {
	allowed, err := proc.Affinity(os.Getpid())
	if err != nil {
		return nil, false, err
	}
	paths := mpilib.HwlocCandidates(programs, n.findCommand)
	if library != nil {
		paths = slices.Insert(paths, 0, library.Path)
	}
	machine := n.setup.Settings.Machine
	for i, path := range paths {
		lib, err := hwloc.Open(path)
		if err != nil {
			continue
		}
		if loaded, err = lib.Load(machine, n.needsDevices()); err != nil {
			return nil, false, err
		}
		if n.topology, n.hwloc = loaded.Describe(), path; library != nil && i == 0 {
			n.hwloc = "the one that libpmix uses"
		}
		if n.topology.Pretend = n.topology.Pretend || machine.Given(); !n.topology.Pretend {
			n.topology = n.topology.Restrict(allowed)
		}
		if len(n.topology.CPUs) == 0 {
			return nil, false, job.Errorf("hwloc's topology has none of the CPUs that tutti may use (%v)", allowed).
				Advise("check HWLOC_XMLFILE and HWLOC_SYNTHETIC")
		}
		return loaded, library != nil && i == 0, n.exportTopology(loaded)
	}
	if machine.Given() {
		return nil, false, job.Errorf("--topology needs hwloc 2, which %s lacks", n.setup.Host).Advise("install libhwloc15 (hwloc-libs on Red Hat)")
	}
	n.topology = topo.Flat(allowed)
	return nil, false, nil
}

// needsDevices reports whether the topology must have the PCI devices, which are most of the cost of discovery.
func (n *node) needsDevices() bool {
	return !n.bare || n.setup.Settings.Machine.Given() || mpilib.OwnTopology(n.firstEnv)
}

// exportTopology writes the whole file before any rank starts: hwloc reads a part of one without complaint.
func (n *node) exportTopology(loaded *hwloc.Topology) error {
	if n.setup.Settings.Sharing == job.ShareOff || n.plain && n.setup.Settings.Sharing == job.ShareAuto {
		return nil
	}
	text, err := loaded.XML()
	if err != nil {
		return err
	}
	n.topologyFile = filepath.Join(n.dir.Path, "topology.xml")
	if err := os.WriteFile(n.topologyFile, text, 0o600); err != nil {
		return job.Errorf("cannot share the topology on %s: %v", n.setup.Host, err).Advise("set TMPDIR to a directory with free space")
	}
	return nil
}
