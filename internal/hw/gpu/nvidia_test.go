package gpu

import (
	"fmt"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

const a100, t4 = 0x20b0, 0x1eb8

const nvidiaInformation = "Model: \t\t NVIDIA\nGPU UUID: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t %s\n"

// withNVIDIA gives card i the UUID GPU-ai-0000.
func (m *machine) withNVIDIA(count int, product uint16, class topo.Class) *machine {
	for range count {
		i := len(m.cards)
		m.plug(topo.NVIDIA, product, class)
		m.inform(i, fmt.Sprintf("GPU-a%d-0000", i), "No")
		m.write(fmt.Sprint("dev/nvidia", i), "")
	}
	m.write("dev/nvidiactl", "")
	return m
}

func (m *machine) inform(card int, uuid, excluded string) *machine {
	m.write("proc/driver/nvidia/gpus/"+m.cards[card].Address+"/information", nvidiaInformation, uuid, card, excluded)
	return m
}

func TestGPUsAreCountedAsCUDADoes(t *testing.T) {
	four := func() *machine { return newMachine(t).withNVIDIA(4, a100, topo.ThreeD) }
	node := four()
	container := four().without("proc/driver/nvidia/gpus/0000:[123]0*", "dev/nvidia[012]")
	cgroup := four().without("dev/nvidia[01]")
	twoModels := newMachine(t).withNVIDIA(1, t4, topo.ThreeD).withNVIDIA(1, a100, topo.ThreeD)

	checkGrants(t, []grant{
		{"a whole node", node, "", "0@0 1@1 2@2 3@3"},
		{"a described one", node.described(), "CUDA_VISIBLE_DEVICES=3,1", "1@1 3@3"},
		{"an empty list hides all", node, "CUDA_VISIBLE_DEVICES=", ""},
		{"an invalid entry ends the list", node, "CUDA_VISIBLE_DEVICES=2,-1,3", "2@2"},
		{"a repeat leaves none", node, "CUDA_VISIBLE_DEVICES=1,1", ""},
		{"so does a repeat under another name", node, "CUDA_VISIBLE_DEVICES=1,GPU-a1", ""},
		{"PBS lists UUIDs", node, "CUDA_VISIBLE_DEVICES=GPU-a3-0000,GPU-a1", "GPU-a1@1 GPU-a3-0000@3"},
		{"another node's UUID ends the list", node, "CUDA_VISIBLE_DEVICES=GPU-a0,GPU-ff,GPU-a1", "GPU-a0@0"},
		{"so does one that is ambiguous", node, "CUDA_VISIBLE_DEVICES=GPU-a", ""},
		{"a UUID may be unread", four().inform(2, "GPU-????????", "No"), "CUDA_VISIBLE_DEVICES=GPU-a2", "GPU-a2@"},

		{"a container has the last of four", container, "", "0@3"},
		{"a cgroup denies two", cgroup, "CUDA_VISIBLE_DEVICES=0,1", "0@2 1@3"},
		{"the driver excludes one", four().inform(1, "GPU-a1", "Yes"), "", "0@0 1@2 2@3"},
		{"there is no driver", four().without("proc", "dev"), "", ""},
		{"no device file is made yet", four().without("dev"), "", "0@0 1@1 2@2 3@3"},

		{"MIG instances have no known card", node, "CUDA_VISIBLE_DEVICES=MIG-x,MIG-y", "MIG-x@ MIG-y@"},
		{"unless there is only one", container, "CUDA_VISIBLE_DEVICES=MIG-x,MIG-y", "MIG-x@3 MIG-y@3"},
		{"or their names say", node, "CUDA_VISIBLE_DEVICES=MIG-GPU-a2-0000/1/0", "MIG-GPU-a2-0000/1/0@2"},

		{"only CUDA knows the fastest", twoModels, "CUDA_DEVICE_ORDER=FASTEST_FIRST CUDA_VISIBLE_DEVICES=0", "0@"},
		{"like cards stay in PCI order", node, "CUDA_DEVICE_ORDER=FASTEST_FIRST CUDA_VISIBLE_DEVICES=1", "1@1"},
	})

	checkConfined(t, cgroup, "", "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=1")
	checkConfined(t, twoModels, "CUDA_DEVICE_ORDER=FASTEST_FIRST CUDA_VISIBLE_DEVICES=0",
		"CUDA_DEVICE_ORDER=FASTEST_FIRST CUDA_VISIBLE_DEVICES=0")
}

func TestAListByUUIDMeansTheSameGPUs(t *testing.T) {
	four := func() *machine { return newMachine(t).withNVIDIA(4, a100, topo.ThreeD) }
	for _, c := range []struct {
		node       *machine
		list, want string
	}{
		{four(), "3,2", "GPU-a3-0000,GPU-a2-0000"},
		{four().without("dev/nvidia[01]"), "0,1", "GPU-a2-0000,GPU-a3-0000"},
		{four(), "", ""},
		{four(), "1,7", "1,7"},
		{four(), "MIG-x", "MIG-x"},
		{four().inform(2, "GPU-????????", "No"), "2", "2"},
	} {
		if got := ByUUID(job.Env{CUDAList + "=" + c.list}, c.node.root).Get(CUDAList); got != c.want {
			t.Errorf("%q: got %q, want %q", c.list, got, c.want)
		}
	}
}
