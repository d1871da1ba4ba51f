// Package hwloc discovers a node's topology through libhwloc 2, which it loads at run time.
package hwloc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"

	"tutti/internal/job"
)

// Soname finds the system's library.
const Soname = "libhwloc.so.15"

// Library is a loaded libhwloc.
type Library struct {
	handle        uintptr
	apiVersion    func() uint32
	init          func(*unsafe.Pointer) int32
	destroy       func(unsafe.Pointer)
	setSynthetic  func(unsafe.Pointer, string) int32
	setXML        func(unsafe.Pointer, *byte, int32) int32
	setIOFilter   func(unsafe.Pointer, int32) int32
	load          func(unsafe.Pointer) int32
	isThisSystem  func(unsafe.Pointer) int32
	typeDepth     func(unsafe.Pointer, objectType) int32
	objectAt      func(unsafe.Pointer, int32, uint32) *object
	attributes    func(*byte, uintptr, *object, string, int32) int32
	exportXML     func(unsafe.Pointer, **byte, *int32, uint64) int32
	freeXML       func(unsafe.Pointer, *byte)
	wordAt        func(unsafe.Pointer, uint32) uint64
	lastBit       func(unsafe.Pointer) int32
	setComponents func(unsafe.Pointer, uint64, string) int32         // from hwloc 2.1
	kindOf        func(unsafe.Pointer, unsafe.Pointer, uint64) int32 // from hwloc 2.4
}

// Open loads hwloc's functions from a library. That may be one that only links libhwloc,
// which is how to get the very hwloc that a libpmix uses.
func Open(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	l := &Library{handle: handle}
	err = errors.Join(
		bind(handle, "hwloc_get_api_version", &l.apiVersion),
		bind(handle, "hwloc_topology_init", &l.init),
		bind(handle, "hwloc_topology_destroy", &l.destroy),
		bind(handle, "hwloc_topology_set_synthetic", &l.setSynthetic),
		bind(handle, "hwloc_topology_set_xmlbuffer", &l.setXML),
		bind(handle, "hwloc_topology_set_io_types_filter", &l.setIOFilter),
		bind(handle, "hwloc_topology_load", &l.load),
		bind(handle, "hwloc_topology_is_thissystem", &l.isThisSystem),
		bind(handle, "hwloc_get_type_depth", &l.typeDepth),
		bind(handle, "hwloc_get_obj_by_depth", &l.objectAt),
		bind(handle, "hwloc_obj_attr_snprintf", &l.attributes),
		bind(handle, "hwloc_topology_export_xmlbuffer", &l.exportXML),
		bind(handle, "hwloc_free_xmlbuffer", &l.freeXML),
		bind(handle, "hwloc_bitmap_to_ith_ulong", &l.wordAt),
		bind(handle, "hwloc_bitmap_last", &l.lastBit),
	)
	if err != nil || l.apiVersion()>>16 != 2 {
		return nil, fmt.Errorf("%s does not provide hwloc 2", path)
	}
	_ = bind(handle, "hwloc_topology_set_components", &l.setComponents)
	_ = bind(handle, "hwloc_cpukinds_get_by_cpuset", &l.kindOf)
	return l, nil
}

// IsUsedBy reports whether a library that is already loaded calls this very hwloc, and so can use its topologies.
func (l *Library) IsUsedBy(path string) bool {
	const function = "hwloc_topology_load"
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return false
	}
	ours, _ := purego.Dlsym(l.handle, function)
	theirs, _ := purego.Dlsym(handle, function)
	return ours == theirs
}

func bind[F any](handle uintptr, name string, function *F) error {
	address, err := purego.Dlsym(handle, name)
	if err == nil {
		purego.RegisterFunc(function, address)
	}
	return err
}

// SkipPlugins keeps hwloc from loading the plug-ins that it will not use, which with their libraries take longer than
// the discovery of a small node. Its own XML code does for all but files from elsewhere. Call it before any Load.
func SkipPlugins(devices, foreignXML bool) {
	const variable = "HWLOC_PLUGINS_BLACKLIST"
	skipped := "hwloc_gl"
	if !devices {
		skipped += ",hwloc_pci,hwloc_opencl,hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_levelzero"
	}
	if !foreignXML {
		skipped += ",hwloc_xml_libxml"
	}
	if _, set := os.LookupEnv(variable); !set {
		_ = os.Setenv(variable, skipped)
	}
}

// Topology is a topology held by the C library.
type Topology struct {
	lib *Library
	c   unsafe.Pointer
}

// Load discovers this node, or builds the machine that the user described.
func (l *Library) Load(machine job.Machine, devices bool) (*Topology, error) {
	t := &Topology{lib: l}
	if l.init(&t.c) != 0 {
		return nil, errors.New("hwloc is out of memory")
	}
	// Ranks choose the nearest NIC and GPU from the topology that they are given.
	if devices {
		l.setIOFilter(t.c, filterKeepImportant)
	}
	if l.setComponents != nil {
		// This component connects to X displays, and can hang doing so.
		l.setComponents(t.c, componentBlacklist, "gl")
	}
	accepted := true
	problem := errors.New("hwloc cannot discover this node's topology")
	switch {
	case len(machine.XML) > 0:
		text := append(slices.Clip(machine.XML), 0)
		accepted = l.setXML(t.c, &text[0], int32(len(text))) == 0
		problem = job.Errorf("the --topology file is not XML that hwloc can read").
			Advise("write one with: lstopo --of xml FILE")
	case machine.Synthetic != "":
		accepted = l.setSynthetic(t.c, machine.Synthetic) == 0
		problem = job.Errorf("--topology %q is neither a file nor an hwloc synthetic description", machine.Synthetic).
			Advise("a description looks like 'package:2 [numa] core:8 pu:2'")
	}
	if !accepted || l.load(t.c) != 0 {
		t.Close()
		return nil, problem
	}
	return t, nil
}

// Close frees the topology.
func (t *Topology) Close() { t.lib.destroy(t.c) }

// Pointer returns the hwloc_topology_t, for a C library that uses the same hwloc.
func (t *Topology) Pointer() unsafe.Pointer { return t.c }

// XML exports the topology in format 2, which every hwloc 2 reads.
func (t *Topology) XML() ([]byte, error) {
	var text *byte
	var size int32
	if t.lib.exportXML(t.c, &text, &size, 0) != 0 {
		return nil, errors.New("hwloc cannot export the topology")
	}
	defer t.lib.freeXML(t.c, text)
	return bytes.Clone(bytes.TrimRight(unsafe.Slice(text, size), "\x00")), nil
}
