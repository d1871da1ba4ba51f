package gpu

import (
	"fmt"
	"slices"
	"testing"

	"tutti/internal/job/topo"
)

const max1550, max1100, arcA770 = 0x0bd5, 0x0bda, 0x56a0

// withIntel adds cards as the i915 driver shows them. Card i has the render node 128+i.
func (m *machine) withIntel(count int, product uint16, tiles int) *machine {
	class := topo.Display
	if product == arcA770 {
		class = topo.VGA
	}
	for range count {
		m.driveIntel(m.plug(topo.Intel, product, class), 127+len(m.cards), tiles)
	}
	return m
}

func (m *machine) driveIntel(address string, render, gts int) {
	dir := "sys/bus/pci/devices/" + address
	m.write(fmt.Sprintf("%s/drm/renderD%d/dev", dir, render), "")
	m.write(fmt.Sprint("dev/dri/renderD", render), "")
	for gt := range gts {
		m.write(fmt.Sprintf("%s/drm/card0/gt/gt%d/id", dir, gt), "")
	}
}

func (m *machine) withIntegratedGraphics() *machine {
	graphics := topo.Device{Vendor: topo.Intel, Product: 0x7d55, Class: topo.VGA, Address: integrated}
	m.cards = slices.Insert(m.cards, 0, graphics)
	m.driveIntel(integrated, 200, 2)
	return m
}

func TestGPUsAreCountedAsLevelZeroDoes(t *testing.T) {
	twoByTwo := func() *machine { return newMachine(t).withIntel(2, max1550, 2) }
	node, desktop := twoByTwo(), newMachine(t).withIntel(1, arcA770, 1).withIntegratedGraphics()

	// The xe driver has two gts for each tile.
	xe := newMachine(t).withIntel(1, max1100, 2)
	xe.write("sys/bus/pci/devices/0000:10:00.0/tile0/gt0/id", "")

	checkGrants(t, []grant{
		{"each tile is a GPU", node, "", "0@0 1@0 2@1 3@1"},
		{"a described node goes by the model", node.described(), "", "0@0 1@0 2@1 3@1"},
		{"cards of one tile", newMachine(t).withIntel(2, max1100, 1), "", "0@0 1@1"},
		{"the xe driver", xe, "", "0@0"},
		{"the mask counts tiles", node, "ZE_AFFINITY_MASK=2,3", "2@1 3@1"},
		{"also when combined", node, "ZE_FLAT_DEVICE_HIERARCHY=COMBINED ZE_AFFINITY_MASK=3", "3@1"},
		{"an empty mask is none", node, "ZE_AFFINITY_MASK=", "0@0 1@0 2@1 3@1"},
		{"it is a set", node, "ZE_AFFINITY_MASK=3,9,0,0", "0@0 3@1"},
		{"whole cards", node, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "0@0 1@1"},
		{"tiles of whole cards", node, "ZE_AFFINITY_MASK=1.0,1.1", "1.0@1 1.1@1"},
		{"which FLAT does not know", node, "ZE_FLAT_DEVICE_HIERARCHY=FLAT ZE_AFFINITY_MASK=1.0", ""},
		{"a cgroup denies a card", twoByTwo().without("dev/dri/renderD128"), "", "0@1 1@1"},
		{"an Arc card beside integrated graphics", desktop, "", "0@0"},
		{"which PCI order puts first", desktop, "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1", "1@0"},
		{"integrated graphics alone", newMachine(t).withIntegratedGraphics(), "", ""},
	})

	checkConfined(t, node, "", "ZE_AFFINITY_MASK=3 ZE_ENABLE_PCI_ID_DEVICE_ORDER=1 ZE_FLAT_DEVICE_HIERARCHY=FLAT")
	checkConfined(t, node, "ZE_AFFINITY_MASK=1.1",
		"ZE_AFFINITY_MASK=1.1 ZE_ENABLE_PCI_ID_DEVICE_ORDER=1 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE")
	checkConfined(t, desktop, "", "ZE_AFFINITY_MASK=0 ZE_ENABLE_PCI_ID_DEVICE_ORDER=0")
}
