package hardware

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
)

func (r *simulatedNode) driveNVIDIA(address string, minor int) {
	r.put("/proc/driver/nvidia/gpus/"+address+"/information", fmt.Sprintf("GPU UUID: \t GPU-a%d\nDevice Minor: \t %[1]d", minor))
}

func TestNVIDIAGPUsInAContainer(t *testing.T) {
	t.Parallel()
	r := newSimulatedNode(t)
	var addresses []string
	for i := range 4 {
		addresses = append(addresses, r.plug(i/2, 0x10+i, "0302", "10de:20b0"))
	}
	// The control: the cards alone count for nothing.
	r.Run("tutti --gpus-per-rank 1 true").Exits(125).Says("the job has no GPU", "")
	r.Run("tutti -n 1 printenv UCX_MEM_EVENTS").Prints("no\n")

	// The driver's files come before any device file.
	r.driveNVIDIA(addresses[3], 3)
	r.gives("tutti", "CUDA_VISIBLE_DEVICES", "0@1")
	r.Run("tutti -n 1 printenv UCX_MEM_EVENTS").Prints("")

	r.driveNVIDIA(addresses[0], 0)
	r.driveNVIDIA(addresses[1], 1)
	r.put("/dev/nvidia1", "")
	r.put("/dev/nvidia3", "")
	r.gives("tutti", "CUDA_VISIBLE_DEVICES", "0@0", "1@1")
	r.gives("CUDA_VISIBLE_DEVICES=GPU-a3 tutti", "CUDA_VISIBLE_DEVICES", "GPU-a3@1")
	r.Run("CUDA_VISIBLE_DEVICES=GPU-ff tutti --gpus-per-rank 1 true").Exits(125).Mentions("the job has no GPU")
}

func TestAMDPartitionsBesideADisplayCard(t *testing.T) {
	t.Parallel()
	r := newSimulatedNode(t)
	r.driveNVIDIA(r.plug(0, 0x01, "0300", "10de:1cb3"), 0)
	r.plug(0, 0x10, "1200", "1002:74a1")
	r.plug(1, 0x20, "1200", "1002:74a1")
	r.gives("tutti", "CUDA_VISIBLE_DEVICES", "0@0") // the control: AMD's driver is not there yet

	for i := range 16 {
		const properties = "simd_count 152\nlocation_id %d\ndomain 0\ndrm_render_minor %d"
		location := 0x1000*(1+i/8) + i%8
		r.put(fmt.Sprintf("/sys/class/kfd/kfd/topology/nodes/%d/properties", 2+i), fmt.Sprintf(properties, location, 128+i))
		r.put(fmt.Sprint("/dev/dri/renderD", 128+i), "")
	}
	r.gives("ROCR_VISIBLE_DEVICES=7,8 tutti", "ROCR_VISIBLE_DEVICES", "7@0", "8@1")
	r.gives("CUDA_VISIBLE_DEVICES=2,9 tutti", "ROCR_VISIBLE_DEVICES", "2@0", "9@1")
	r.Run("tutti --oversubscribe -n 16 --gpus-per-rank 1 printenv ROCR_VISIBLE_DEVICES").PrintsLines(EachRank(16, "%d")...)
}

func TestIntelTiles(t *testing.T) {
	t.Parallel()
	r := newSimulatedNode(t)
	for card := range 2 {
		dir := "/sys/bus/pci/devices/" + r.plug(card, 0x10+card, "0380", "8086:0bd5")
		r.put(fmt.Sprintf("%s/drm/renderD%d/dev", dir, 128+card), "")
		r.put(dir+"/drm/card0/gt/gt0/id", "0")
		r.put(dir+"/drm/card0/gt/gt1/id", "1")
	}
	r.Run("tutti --gpus-per-rank 1 true").Exits(125).Says("the job has no GPU", "") // the control: none can be opened

	r.put("/dev/dri/renderD128", "")
	r.put("/dev/dri/renderD129", "")
	r.Run("tutti --oversubscribe -n 4 --gpus-per-rank 1 printenv ZE_AFFINITY_MASK").PrintsLines(EachRank(4, "%d")...)
	r.gives("ZE_AFFINITY_MASK=1,3 tutti", "ZE_AFFINITY_MASK", "1@0", "3@1")
	r.gives("ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE tutti", "ZE_AFFINITY_MASK", "0@0", "1@1")

	const show = `sh -c 'echo $TUTTI_RANK $ZE_AFFINITY_MASK $ZE_FLAT_DEVICE_HIERARCHY'`
	for _, hierarchy := range []string{"", "FLAT", "COMPOSITE"} {
		r.With("ZE_FLAT_DEVICE_HIERARCHY="+hierarchy).
			Run("tutti --oversubscribe -n 4 --gpu-bind=list:1.1:0.0,0.1:1.0 %s", show).
			PrintsLines("0 1.1 COMPOSITE", "1 0.0,0.1 COMPOSITE", "2 1.0 COMPOSITE", "3 1.1 COMPOSITE")
	}
	r.Run("tutti -n 2 --gpu-bind list:3:0,2 %s", show).PrintsLines("0 3 FLAT", "1 0,2 FLAT")
	r.Run("tutti pool tutti -n 2 --gpu-bind list:3:0,2 %s", show).PrintsLines("0 3 FLAT", "1 0,2 FLAT")
	r.Run("tutti -n 1 --gpu-bind list:2.0 true").Exits(125).Mentions("there is no GPU 2.0")
}

func TestLocalRankPicksARanksOwnGPU(t *testing.T) {
	t.Parallel()
	r := newSimulatedNode(t)
	for i := range 2 { // the first is near the second package
		r.driveNVIDIA(r.plug(1-i, 0x10+i, "0302", "10de:20b0"), i)
	}
	own := r.Run("tutti --gpus-per-rank 1 -n 2 sh -c 'echo $TUTTI_RANK $CUDA_VISIBLE_DEVICES' | sort").Succeeds()
	const picks = `sh -c 'echo $RANK $(echo $CUDA_VISIBLE_DEVICES | cut -d, -f$((LOCAL_RANK + 1)))' | sort`
	r.Run("tutti --framework torch --gpus-per-rank 1 -n 2 " + picks).Succeeds().Prints(own.Stdout)
}

func TestTorchrunCountsGPUsAndBindsNearThemOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	r := newSimulatedNode(t)
	for i := range 2 {
		r.driveNVIDIA(r.plug(1-i, 0x10+i, "0302", "10de:20b0"), i)
	}

	const launch = "tutti --no-python --nproc-per-node %s printenv LOCAL_RANK"
	r.Run(launch, "gpu").Succeeds().PrintsLines("0", "1")
	r.Run("CUDA_VISIBLE_DEVICES=1 "+launch, "auto").Succeeds().Prints("0\n")
	r.Run("CUDA_VISIBLE_DEVICES= "+launch, "gpu").Exits(125).Mentions("the job has no GPU")

	const cpus = " sh -c 'echo $RANK $(grep Cpus_allowed_list /proc/self/status)' | sort"
	near := r.Run("tutti --framework torch --gpus-per-rank 1 -n 2" + cpus).Succeeds().Stdout
	r.Run("tutti --no-python --nproc-per-node gpu --numa-binding node" + cpus).Succeeds().Prints(near)
	unbound := r.Run("tutti --no-python --nproc-per-node gpu" + cpus).Succeeds()
	unbound.Check(unbound.Stdout != near, "other CPUs than those near the GPUs")
}
