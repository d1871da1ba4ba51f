package gpu

import (
	"fmt"
	"testing"

	"tutti/internal/job/topo"
)

const kfdProperties = "simd_count %d\nlocation_id %d\ndomain 0\ndrm_render_minor %d\nunique_id %d\n"

// The ways in which kernels put a partition's number into location_id.
func inFunction(partition int) int { return partition }
func aboveBus(partition int) int   { return partition << 28 }
func nowhere(int) int              { return 0 }

// withAMD adds accelerators after KFD's node for the CPU. GPU i has the render node 128+i, and the id 0xa00+i.
func (m *machine) withAMD(cards, partitions int, mark func(partition int) int) *machine {
	m.write("sys/class/kfd/kfd/topology/nodes/0/properties", kfdProperties, 0, 0, 0, 0)
	for card := range cards {
		m.plug(topo.AMD, 0x74a1, topo.Accelerator)
		for partition := range partitions {
			i := card*partitions + partition
			m.kfdNode(i, len(m.cards)<<12|mark(partition))
		}
	}
	return m
}

func (m *machine) kfdNode(i, location int) *machine {
	m.write(fmt.Sprintf("sys/class/kfd/kfd/topology/nodes/%d/properties", i+1), kfdProperties, 152, location, 128+i, 0xa00+i)
	m.write(fmt.Sprint("dev/dri/renderD", 128+i), "")
	return m
}

func TestGPUsAreCountedAsROCrDoes(t *testing.T) {
	four := func() *machine { return newMachine(t).withAMD(4, 1, nowhere) }
	node, cpx := four(), newMachine(t).withAMD(2, 8, inFunction)

	checkGrants(t, []grant{
		{"a whole node", node, "", "0@0 1@1 2@2 3@3"},
		{"KFD's order is not PCI's", four().kfdNode(0, 0x4000).kfdNode(3, 0x1000), "", "3@0 1@1 2@2 0@3"},
		{"a container has two render nodes", four().without("dev/dri/renderD12[89]"), "", "0@2 1@3"},
		{"there is no driver", four().without("sys"), "", ""},

		{"CPX: node 10 follows node 9", cpx, "ROCR_VISIBLE_DEVICES=7,8,9,15", "7@0 8@1 9@1 15@1"},
		{"a kernel that repeats the address", newMachine(t).withAMD(2, 2, nowhere), "", "0@0 1@0 2@1 3@1"},
		{"one that uses the upper bits", newMachine(t).withAMD(2, 2, aboveBus), "", "0@0 1@0 2@1 3@1"},

		{"HIP reads CUDA's list", node, "CUDA_VISIBLE_DEVICES=2,3", "2@2 3@3"},
		{"also when its own is empty", node, "HIP_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES=2", "2@2"},
		{"but prefers its own", node, "HIP_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=2", "1@1"},
		{"OpenCL's list", node, "GPU_DEVICE_ORDINAL=2,3", "2@2 3@3"},
		{"HIP counts within ROCr's list", node, "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1", "3@3"},
		{"on a described node too", node.described(), "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1", "3@3"},
		{"Slurm repeats its list", node, "ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3", "2@2 3@3"},

		{"an empty list hides all", node, "ROCR_VISIBLE_DEVICES=", ""},
		{"a repeat ends the list", node, "ROCR_VISIBLE_DEVICES=0,0,1", "0@0"},
		{"a UUID in any case", node, "ROCR_VISIBLE_DEVICES=GPU-0000000000000A02", "GPU-0000000000000A02@2"},
		{"an unknown one ends the list", node, "ROCR_VISIBLE_DEVICES=1,GPU-ff,2", "1@1"},
	})

	checkConfined(t, cpx, "CUDA_VISIBLE_DEVICES=8,9 GPU_DEVICE_ORDINAL=8,9", "ROCR_VISIBLE_DEVICES=9")
}
