package hwloc

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/topo"
)

// Describe copies the topology into plain values.
func (t *Topology) Describe() *topo.Topology {
	levels := map[objectType]topo.Level{
		typePackage: topo.Package, typeL3: topo.L3, typeL2: topo.L2, typeL1: topo.L1, typeCore: topo.Core,
	}
	described := &topo.Topology{Pretend: t.lib.isThisSystem(t.c) == 0}
	var domains []topo.Set
	for node := t.lib.objectAt(t.c, depthNUMA, 0); node != nil; node = node.nextCousin {
		domains, described.Domains = append(domains, t.cpusOf(node)), append(described.Domains, int(node.osIndex))
	}
	described.GPUs, described.NICs = t.gpus(), t.devices(func(pci *pciAttributes) bool { return pci.class>>8 == 0x02 || pci.class == 0x0c06 })
	for pu := t.lib.objectAt(t.c, t.lib.typeDepth(t.c, typePU), 0); pu != nil; pu = pu.nextCousin {
		cpu := topo.CPU{ID: int(pu.osIndex)}
		if cpu.ID >= topo.MaxCPU {
			continue
		}
		for level := range cpu.In {
			cpu.In[level] = topo.Absent
		}
		cpu.In[topo.Thread], cpu.In[topo.Core] = int(pu.logicalIndex), int(pu.logicalIndex)
		for above := pu.parent; above != nil; above = above.parent {
			if level, known := levels[above.kind]; known {
				cpu.In[level] = int(above.logicalIndex)
			}
		}
		cpu.In[topo.NUMA] = nearestDomain(domains, cpu.ID)
		if t.lib.kindOf != nil {
			cpu.Speed = max(0, int(t.lib.kindOf(t.c, pu.cpuset, 0)))
		}
		described.CPUs = append(described.CPUs, cpu)
	}
	return described
}

// gpus returns those of one vendor. A node with NVIDIA's often has another's for its console.
func (t *Topology) gpus() []topo.Device {
	const vga, threeD, display, accelerator, consoleChip = 0x0300, 0x0302, 0x0380, 0x1200, 0x515e
	for _, vendor := range []topo.Vendor{topo.NVIDIA, topo.AMD, topo.Intel} {
		found := t.devices(func(pci *pciAttributes) bool {
			computes := pci.class == threeD || pci.class == display || vendor != topo.Intel && (pci.class == vga || pci.class == accelerator)
			return computes && topo.Vendor(pci.vendor) == vendor && pci.product != consoleChip
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

func (t *Topology) devices(wanted func(*pciAttributes) bool) []topo.Device {
	var devices []topo.Device
	for o := t.lib.objectAt(t.c, depthPCI, 0); o != nil; o = o.nextCousin {
		if !wanted(o.pci) {
			continue
		}
		home := o
		for home.cpuset == nil {
			home = home.parent
		}
		devices = append(devices, topo.Device{
			Vendor: topo.Vendor(o.pci.vendor), Near: t.cpusOf(home),
			Address: fmt.Sprintf("%04x:%02x:%02x.%x", o.pci.domain, o.pci.bus, o.pci.slot, o.pci.function),
		})
	}
	slices.SortFunc(devices, func(a, b topo.Device) int { return strings.Compare(a.Address, b.Address) })
	for i := range devices {
		devices[i].Index = i
	}
	return devices
}

// nearestDomain picks the narrowest NUMA node of a CPU. HBM, CXL and GPU memory add further nodes over the same CPUs.
func nearestDomain(domains []topo.Set, cpu int) int {
	nearest := topo.Absent
	for i, domain := range domains {
		if domain.Has(cpu) && (nearest == topo.Absent || domain.Len() < domains[nearest].Len()) {
			nearest = i
		}
	}
	return nearest
}

func (t *Topology) cpusOf(o *object) topo.Set {
	mask := make([]uint64, min(t.lib.lastBit(o.cpuset), topo.MaxCPU)/64+1)
	for i := range mask {
		mask[i] = t.lib.wordAt(o.cpuset, uint32(i))
	}
	return topo.SetOfMask(mask)
}
