package agent

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tutti/internal/hwloc"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/pmix"
	"tutti/internal/proc"
	"tutti/internal/topo"
)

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
	_ = os.Setenv("HOME", cmp.Or(os.Getenv("HOME"), mpilib.NoHome))
}

// loadLibraries loads libpmix and discovers the node, and returns what a server would need.
func (n *node) loadLibraries(programs []mpilib.Program) (pmix.Config, error) {
	config := pmix.Config{Hostname: n.setup.Host, Dir: n.dir.Path, Share: n.setup.Settings.Sharing != job.ShareOff}
	hwloc.SkipPlugins(n.needsDevices(), n.setup.Settings.Machine.Given() || mpilib.OwnTopology(n.firstEnv))
	var found discovery
	var beside sync.WaitGroup
	var err error
	// Once hwloc is loaded, libpmix uses it whatever its own search path says. So hwloc can
	// go first, and discover the node while libpmix loads, only where a program links the two.
	if i := slices.IndexFunc(programs, mpilib.Program.MayUsePMIx); i >= 0 && n.setup.Settings.LibPMIx == "" {
		if found = openHwloc(programs[i].HwlocBesidePMIx()); found.library != nil {
			beside.Go(func() { found.load(n) })
		}
	}
	n.libpmix, err = n.openPMIx(programs)
	if beside.Wait(); err != nil {
		return config, err
	}
	if found.library == nil {
		paths := mpilib.HwlocCandidates(programs, n.firstEnv, n.findCommand)
		if n.libpmix != nil {
			paths = slices.Insert(paths, 0, n.libpmix.Path)
		}
		if found = openHwloc(paths...); found.library != nil {
			found.load(n)
		}
	}
	if err := n.adoptTopology(found); err != nil {
		return config, err
	}
	if n.libpmix != nil && found.library != nil && found.library.IsUsedBy(n.libpmix.Path) {
		n.hwloc, config.Topology = "the one that libpmix uses", found.topology.Pointer()
	}
	return config, nil
}

// openPMIx returns the best usable libpmix, or nil. Only a library that the user named must load.
func (n *node) openPMIx(programs []mpilib.Program) (*pmix.Library, error) {
	switch named := n.setup.Settings.LibPMIx; {
	case named != job.NoLibrary && !loopbackIsUp():
		n.noPMIx = mpilib.ErrNoLoopback
		return nil, nil
	case named == job.NoLibrary:
		n.noPMIx = fmt.Errorf("--libpmix is %s", named)
		return nil, nil
	case named != "":
		library, err := pmix.Open(named)
		if err != nil {
			return nil, job.Errorf("--libpmix on %s: %v", n.setup.Host, err).Advise("name a libpmix.so of version 4.2 to 6")
		}
		return library, nil
	case len(programs) > 0 && !slices.ContainsFunc(programs, mpilib.Program.MayUsePMIx):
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

// loopbackIsUp gives the benefit of any doubt.
func loopbackIsUp() bool {
	loopback, err := net.InterfaceByName("lo")
	return err != nil || loopback.Flags&net.FlagUp != 0
}

func (n *node) findCommand(name string) string {
	path, _ := proc.Find(name, slices.Concat(n.setup.Spec.Env, n.setup.Spec.Apps[0].Env).Get("PATH"))
	return path
}

// discovery is the first hwloc that could be loaded, if any, and what it found.
type discovery struct {
	path     string
	library  *hwloc.Library
	topology *hwloc.Topology
	err      error
}

func openHwloc(paths ...string) discovery {
	for _, path := range paths {
		if path == "" {
			continue
		}
		if library, err := hwloc.Open(path); err == nil {
			return discovery{path: path, library: library}
		}
	}
	return discovery{}
}

func (d *discovery) load(n *node) {
	d.topology, d.err = d.library.Load(n.setup.Settings.Machine, n.needsDevices())
}

// adoptTopology keeps the part of the node that this process may use, and shares the whole.
func (n *node) adoptTopology(found discovery) error {
	allowed, err := proc.Affinity(os.Getpid())
	described := n.setup.Settings.Machine.Given()
	switch {
	case err != nil || found.err != nil:
		return cmp.Or(err, found.err)
	case found.library == nil && described:
		return job.Errorf("--topology needs hwloc 2, which %s lacks", n.setup.Host).Advise("install libhwloc15 (hwloc-libs on Red Hat)")
	case found.library == nil:
		n.topology = topo.Flat(allowed)
		return nil
	}
	n.topology, n.hwloc = found.topology.Describe(), found.path
	if n.topology.Pretend = n.topology.Pretend || described; !n.topology.Pretend {
		n.topology = n.topology.Restrict(allowed)
	}
	if len(n.topology.CPUs) == 0 {
		return job.Errorf("hwloc's topology has none of the CPUs that tutti may use (%v)", allowed).
			Advise("check HWLOC_XMLFILE and HWLOC_SYNTHETIC")
	}
	return n.exportTopology(found.topology)
}

// needsDevices reports whether the topology must have the PCI devices, which are most of the cost of discovery.
func (n *node) needsDevices() bool {
	return !n.bare || n.setup.Settings.Machine.Given() || mpilib.OwnTopology(n.firstEnv)
}

// exportTopology writes the whole file before any rank starts: hwloc reads a part of one without complaint.
func (n *node) exportTopology(loaded *hwloc.Topology) error {
	if n.setup.Settings.Sharing == job.ShareOff {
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
