package hwloc

import (
	"fmt"
	"slices"

	"tutti/internal/job/topo"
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
	devices := t.devices()
	described.GPUs, described.NICs = those(devices, isGPU), those(devices, isNIC)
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

// isGPU leaves the choice among vendors to package gpu, which asks their drivers.
func isGPU(device topo.Device) bool {
	const consoleChip = 0x515e
	draws := device.Class == topo.VGA || device.Class == topo.ThreeD || device.Class == topo.Display
	switch device.Vendor {
	case topo.NVIDIA, topo.AMD:
		return (draws || device.Class == topo.Accelerator) && device.Product != consoleChip
	case topo.Intel:
		return draws // its accelerators are NPUs
	}
	return false
}

func isNIC(device topo.Device) bool {
	const network, infiniBand = 0x02, 0x0c06
	return device.Class>>8 == network || device.Class == infiniBand
}

// those numbers the devices of one kind.
func those(devices []topo.Device, wanted func(topo.Device) bool) []topo.Device {
	var found []topo.Device
	for _, device := range devices {
		if wanted(device) {
			device.Index = len(found)
			found = append(found, device)
		}
	}
	return found
}

// devices returns all PCI devices, in PCI order.
func (t *Topology) devices() []topo.Device {
	var devices []topo.Device
	for o := t.lib.objectAt(t.c, depthPCI, 0); o != nil; o = o.nextCousin {
		device, err := t.identify(o)
		if err != nil {
			continue
		}

		home := o
		for home.cpuset == nil {
			home = home.parent
		}
		device.Near = t.cpusOf(home)
		devices = append(devices, device)
	}
	slices.SortFunc(devices, func(a, b topo.Device) int { return topo.CompareAddresses(a.Address, b.Address) })
	return devices
}

// identify has hwloc print a PCI device's attributes. Their structure has another layout in a build with
// --enable-32bits-pci-domain, which has the same API version.
func (t *Topology) identify(o *object) (device topo.Device, err error) {
	const verbose = 1
	text := make([]byte, 128)
	t.lib.attributes(&text[0], uintptr(len(text)), o, " ", verbose)

	const form = "busid=%s id=%x:%x class=%x"
	_, err = fmt.Sscanf(string(text), form, &device.Address, &device.Vendor, &device.Product, &device.Class)
	return device, err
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
