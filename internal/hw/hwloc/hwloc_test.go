package hwloc

import (
	"slices"
	"testing"
	"unsafe"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/test/testenv"
)

func TestDeclarationsMatchTheHeader(t *testing.T) {
	var o object
	testenv.CheckC(t, []string{"hwloc.h"}, nil, map[string]int64{
		"offsetof(struct hwloc_obj, os_index)":      int64(unsafe.Offsetof(o.osIndex)),
		"offsetof(struct hwloc_obj, logical_index)": int64(unsafe.Offsetof(o.logicalIndex)),
		"offsetof(struct hwloc_obj, next_cousin)":   int64(unsafe.Offsetof(o.nextCousin)),
		"offsetof(struct hwloc_obj, parent)":        int64(unsafe.Offsetof(o.parent)),
		"offsetof(struct hwloc_obj, cpuset)":        int64(unsafe.Offsetof(o.cpuset)),
		"HWLOC_TYPE_DEPTH_PCI_DEVICE":               depthPCI,

		"HWLOC_OBJ_PACKAGE": int64(typePackage), "HWLOC_OBJ_CORE": int64(typeCore), "HWLOC_OBJ_PU": int64(typePU),
		"HWLOC_OBJ_L1CACHE": int64(typeL1), "HWLOC_OBJ_L2CACHE": int64(typeL2), "HWLOC_OBJ_L3CACHE": int64(typeL3),
		"HWLOC_TYPE_DEPTH_NUMANODE": depthNUMA, "HWLOC_TYPE_FILTER_KEEP_IMPORTANT": filterKeepImportant,
		"HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST": componentBlacklist,
	})
}

func describe(t *testing.T, machine job.Machine) (*topo.Topology, []byte) {
	t.Helper()
	lib, err := Open(Soname)
	testenv.Need(t, err == nil, "hwloc")
	loaded, err := lib.Load(machine, true)
	if err != nil {
		t.Fatal(err)
	}
	defer loaded.Close()
	xml, err := loaded.XML()
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Describe(), xml
}

func TestDescribe(t *testing.T) {
	machine, xml := describe(t, job.Machine{Synthetic: "package:2 [numa] group:2 [numa] l3:2 core:2 pu:2(indexes=2*16:1*2)"})
	// The NUMA node of a group is nearer than that of its package, which hwloc numbers after it.
	want := topo.CPU{ID: 26, In: [topo.Levels]int{1, 3, 5, topo.Absent, topo.Absent, 10, 21}}
	if len(machine.CPUs) != 32 || machine.CPUs[21] != want || !machine.Pretend {
		t.Errorf("got %d CPUs, with %+v", len(machine.CPUs), machine.CPUs[21])
	}
	if again, _ := describe(t, job.Machine{XML: xml}); !slices.Equal(again.CPUs, machine.CPUs) {
		t.Error("the XML describes another machine")
	}
}
