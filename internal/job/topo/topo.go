// Package topo describes a node's processors as plain values. It discovers nothing: package hwloc does.
package topo

import (
	"cmp"
	"fmt"
	"strings"
)

// Level is a kind of hardware object that holds CPUs.
type Level uint8

// The levels, from the widest on most machines to the narrowest.
const (
	Package Level = iota
	NUMA
	L3
	L2
	L1
	Core
	Thread
	Levels
)

// String gives the level's name as users write it.
func (l Level) String() string {
	return [Levels]string{"package", "numa", "l3cache", "l2cache", "l1cache", "core", "hwthread"}[l]
}

// Absent marks a level at which no object holds a CPU.
const Absent = -1

// CPU is one hardware thread.
type CPU struct {
	_ struct{} `cbor:",toarray"`
	// ID is the operating system's number.
	ID int
	// In holds hwloc's logical index of the enclosing object at each level, or Absent.
	// Core and Thread are always present.
	In [Levels]int
	// Speed ranks the kinds of core on a hybrid processor. Higher is faster.
	Speed int
}

// Vendor is a PCI vendor id.
type Vendor uint16

// The vendors that tutti knows.
const (
	AMD    Vendor = 0x1002
	NVIDIA Vendor = 0x10de
	Intel  Vendor = 0x8086
)

// Class is a PCI class with its subclass.
type Class uint16

// The classes of GPUs. Only the first can drive a screen by itself.
const (
	VGA         Class = 0x0300
	ThreeD      Class = 0x0302
	Display     Class = 0x0380
	Accelerator Class = 0x1200
)

// Device is a GPU or a network card. A GPU may be a part of a card, where its runtime counts those.
type Device struct {
	// Index counts the node's devices of this kind in PCI order, whether or not the job may use them.
	Index  int
	Vendor Vendor
	// Product is its PCI device id.
	Product uint16
	Class   Class
	// Address is its PCI address, such as 0000:41:00.0.
	Address string
	// Name is what selects it in its vendor's visible-devices variable.
	Name string
	// Numbering holds the variables, as NAME=value, under which Name means this GPU.
	Numbering []string
	// Near holds the CPUs closest to it.
	Near Set
}

// ID is the same for one GPU in all launches on its node, whatever their variables hide and however they name it.
// Without an address, as for a MIG instance, Index is only a place in the launch's own list.
func (d Device) ID() string {
	if d.Address == "" {
		return d.Name
	}
	_, tile, _ := strings.Cut(d.Name, ".")
	return fmt.Sprintf("%s/%d.%s", d.Address, d.Index, tile)
}

// CompareAddresses gives PCI order. A domain may have more than four digits.
func CompareAddresses(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// Topology is the part of a node that a job may use.
type Topology struct {
	// CPUs are in hwloc's logical order, so the CPUs of an object are adjacent.
	CPUs []CPU
	// Domains holds the operating system's number of each NUMA domain, by logical index.
	Domains []int
	// GPUs and NICs are in PCI order.
	GPUs, NICs []Device
	// Quota is a container's limit on processor time, in CPUs, or 0.
	Quota float64
	// Memory is how many bytes the job may use, or 0 if that is not known.
	Memory int64
	// Pretend marks a description of some other machine. Nothing is bound to it.
	Pretend bool
}

// Flat describes a node of which only the CPU numbers are known.
func Flat(cpus Set) *Topology {
	t := &Topology{}
	for id := range cpus.All() {
		n := len(t.CPUs)
		t.CPUs = append(t.CPUs, CPU{ID: id, In: [Levels]int{Absent, Absent, Absent, Absent, Absent, n, n}})
	}
	return t
}

// Restrict returns the topology less the CPUs outside allowed. Objects keep their indexes.
func (t *Topology) Restrict(allowed Set) *Topology {
	restricted := *t
	restricted.CPUs = nil
	for _, cpu := range t.CPUs {
		if allowed.Has(cpu.ID) {
			restricted.CPUs = append(restricted.CPUs, cpu)
		}
	}
	return &restricted
}

// All returns the set of all CPUs.
func (t *Topology) All() Set { return IDs(t.CPUs) }

// IDs returns the set of the given CPUs' numbers.
func IDs(cpus []CPU) Set {
	var s Set
	for _, cpu := range cpus {
		s.Add(cpu.ID)
	}
	return s
}

// Objects returns the CPUs of each object at a level, in logical order.
func (t *Topology) Objects(level Level) [][]CPU {
	var objects [][]CPU
	position := map[int]int{}
	for _, cpu := range t.CPUs {
		index := cpu.In[level]
		if index == Absent {
			continue
		}
		if _, seen := position[index]; !seen {
			position[index] = len(objects)
			objects = append(objects, nil)
		}
		objects[position[index]] = append(objects[position[index]], cpu)
	}
	return objects
}

// Touched returns the logical indexes of the objects at a level that hold any of cpus.
func (t *Topology) Touched(level Level, cpus Set) Set {
	var touched Set
	for _, cpu := range t.CPUs {
		if cpus.Has(cpu.ID) && cpu.In[level] != Absent {
			touched.Add(cpu.In[level])
		}
	}
	return touched
}

// Locality returns PMIx's locality string for a process on cpus, such as "SK0:L30:L22:CR2:HT4-5:NM0".
// Open MPI takes any overlap at a level for sharing it. An unbound process can run anywhere,
// so it gets only the levels at which one object holds all of its CPUs.
func (t *Topology) Locality(cpus Set, bound bool) string {
	tags := [Levels]string{Package: "SK", NUMA: "NM", L3: "L3", L2: "L2", L1: "L1", Core: "CR", Thread: "HT"}
	var parts []string
	for _, level := range []Level{Package, L3, L2, L1, Core, Thread, NUMA} {
		touched := t.Touched(level, cpus)
		if n := touched.Len(); n == 1 || bound && n > 1 {
			parts = append(parts, tags[level]+touched.String())
		}
	}
	return strings.Join(parts, ":")
}
