package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"tutti/internal/hw/hwloc"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pmix"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// libraries is what was loaded, and what it found.
type libraries struct {
	// pmix is nil when the node has none to offer, and noPMIx may then say why.
	// server is what it is to be started with.
	pmix   *pmix.Library
	noPMIx error
	server pmix.Config
	// hwloc says which one is in use, or is "".
	hwloc string
	// topology is the part of the whole node that this process may use.
	topology, whole *topo.Topology
	// topologyFile is the XML that ranks may read, or "".
	topologyFile string
	// bare means that the node has no device to look for, and that the user has not forbidden saying so.
	bare bool
}

// loader picks the libraries that suit the programs of the first job.
type loader struct {
	setup    *wire.Setup
	env      job.Env
	dir      string
	programs []mpilib.Program
}

func finder(env job.Env) mpilib.Finder {
	return func(command string) string {
		path, _ := proc.Find(command, env.Get("PATH"))
		return path
	}
}

// load loads libpmix and discovers the node.
func (l loader) load() (libs libraries, err error) {
	settings := l.setup.Settings
	libs.bare = !settings.NoTrim && mpilib.HasNoDevices("")
	libs.server = pmix.Config{Hostname: l.setup.Host, Dir: l.dir, Share: settings.Topology.Sharing != job.ShareOff}
	// The PCI devices are most of the cost of discovery.
	foreign := settings.Topology.Machine.Given() || mpilib.OwnTopology(l.env)
	devices := !libs.bare || foreign
	hwloc.SkipPlugins(devices, foreign)

	// Once hwloc is loaded, libpmix uses it whatever its own search path says. So hwloc can
	// go first, and discover the node while libpmix loads, only where a program links the two.
	var found discovery
	var beside sync.WaitGroup
	if i := slices.IndexFunc(l.programs, mpilib.Program.MayUsePMIx); i >= 0 && settings.PMI.LibPMIx == "" {
		found = openHwloc(l.programs[i].HwlocBesidePMIx())
		beside.Go(func() { found.discover(settings.Topology.Machine, devices) })
	}
	err = l.openPMIx(&libs)
	beside.Wait()
	if err != nil {
		return libs, err
	}

	if found.library == nil {
		paths := mpilib.HwlocCandidates(l.programs, l.env, finder(l.env))
		if libs.pmix != nil {
			paths = slices.Insert(paths, 0, libs.pmix.Path)
		}
		found = openHwloc(paths...)
		found.discover(settings.Topology.Machine, devices)
	}
	err = l.adoptTopology(&libs, found)
	return libs, err
}

// openPMIx takes the best usable libpmix, if there is one. Only a library that the user named must load.
func (l loader) openPMIx(libs *libraries) (err error) {
	switch named := l.setup.Settings.PMI.LibPMIx; {
	case named == job.NoLibrary:
		libs.noPMIx = fmt.Errorf("--libpmix is %s", named)
	case !loopbackIsUp():
		libs.noPMIx = mpilib.ErrNoLoopback
	case named != "":
		libs.pmix, err = pmix.Open(named)
	case len(l.programs) > 0 && !slices.ContainsFunc(l.programs, mpilib.Program.MayUsePMIx):
		libs.noPMIx = errors.New("the first job did not need it")
	default:
		libs.pmix, libs.noPMIx = l.searchPMIx()
	}
	if err != nil {
		return job.Errorf("--libpmix on %s: %v", l.setup.Host, err).Advise("name a libpmix.so of version 4.2 to 7")
	}
	return nil
}

// searchPMIx returns the error of the best candidate if none loads.
func (l loader) searchPMIx() (*pmix.Library, error) {
	var first error
	for path := range mpilib.PMIxCandidates(l.programs, l.env, finder(l.env)) {
		library, err := pmix.Open(path)
		if err == nil {
			return library, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// loopbackIsUp gives the benefit of any doubt.
func loopbackIsUp() bool {
	loopback, err := net.InterfaceByName("lo")
	return err != nil || loopback.Flags&net.FlagUp != 0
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
		library, err := hwloc.Open(path)
		if err == nil {
			return discovery{path: path, library: library}
		}
	}
	return discovery{}
}

func (d *discovery) discover(machine job.Machine, devices bool) {
	if d.library != nil {
		d.topology, d.err = d.library.Load(machine, devices)
	}
}

// adoptTopology keeps the part of the node that this process may use, and shares the whole.
func (l loader) adoptTopology(libs *libraries, found discovery) error {
	allowed, err := proc.Affinity(os.Getpid())
	described := l.setup.Settings.Topology.Machine.Given()
	switch {
	case err != nil || found.err != nil:
		return cmp.Or(err, found.err)
	case found.library == nil && described:
		return job.Errorf("--topology needs hwloc 2, which %s lacks", l.setup.Host).
			Advise("install libhwloc15 (hwloc-libs on Red Hat)")
	case found.library == nil:
		libs.topology = topo.Flat(allowed)
		libs.whole = libs.topology
		return nil
	}

	libs.topology, libs.hwloc = found.topology.Describe(), found.path
	libs.topology.Pretend = libs.topology.Pretend || described
	libs.whole = libs.topology
	if !libs.topology.Pretend {
		libs.topology = libs.topology.Restrict(allowed)
	}
	if len(libs.topology.CPUs) == 0 {
		return job.Errorf("hwloc's topology has none of the CPUs that tutti may use (%v)", allowed).
			Advise("check HWLOC_XMLFILE and HWLOC_SYNTHETIC")
	}

	if libs.pmix != nil && found.library.IsUsedBy(libs.pmix.Path) {
		libs.hwloc, libs.server.Topology = "the one that libpmix uses", found.topology.Pointer()
	}
	if libs.server.Share {
		libs.topologyFile, err = l.export(found.topology)
	}
	return err
}

// export writes the whole file before any rank starts: hwloc reads a part of one without complaint.
func (l loader) export(loaded *hwloc.Topology) (path string, err error) {
	text, err := loaded.XML()
	if err != nil {
		return "", err
	}
	path = filepath.Join(l.dir, "topology.xml")
	err = os.WriteFile(path, text, 0o600)
	if err == nil {
		return path, nil
	}

	failure := job.Errorf("cannot share the topology on %s: %v", l.setup.Host, err)
	if errors.Is(err, unix.EFBIG) {
		return "", failure.Advise("raise the limit on the size of files (ulimit -f)")
	}
	return "", failure.Advise("set TMPDIR to a directory with free space")
}
