package slurm

import (
	"testing"

	. "tutti/test/harness"
)

// picksGPU prints a rank, its local rank, and the GPU that this names.
const picksGPU = `sh -c 'echo $RANK $LOCAL_RANK $(echo $CUDA_VISIBLE_DEVICES, | cut -d, -f$((LOCAL_RANK + 1)))'`

func TestTrainings(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		s := NewCluster(t, 2, release, "TESTCLUSTER_GPUS=4").ForTester().With("TUTTI_OVERSUBSCRIBE=")
		t.Run("GPUs", func(t *testing.T) { aTrainingsRanksHaveAGPUEach(s.In(t)) })
		t.Run("torchrun", func(t *testing.T) { torchrunOnEachNode(s.In(t)) })
	})
}

func aTrainingsRanksHaveAGPUEach(s *Shell) {
	const torch = "tutti -q --framework torch "
	two, four := []string{"0 0 0", "1 1 1"}, []string{"0 0 0", "1 1 1", "2 2 2", "3 3 3"}

	// Ranks divide a node's only task.
	s.Run("salloc -Q -N1 --ntasks=1 --gres=gpu:4 tutti -q --gpus-per-rank 1 %s", showNodeGPUs).Succeeds().
		PrintsLines("0 n1 0", "1 n1 1", "2 n1 2", "3 n1 3")
	s.Run("salloc -Q -N2 --ntasks-per-node=1 -c4 --gres=gpu:4 %s", torch+"-N 4 "+picksGPU).Succeeds().
		PrintsLines(append(four, "4 0 0", "5 1 1", "6 2 2", "7 3 3")...)
	s.Run("salloc -Q -N2 -n2 --exclusive --gpus-per-task=2 %s", torch+"-n 4 "+picksGPU).Succeeds().
		PrintsLines(append(two, "2 0 0", "3 1 1")...)
	s.Run("salloc -Q -N1 --ntasks=1 -c4 tutti -n 4 true").Exits(125).Mentions("4 ranks do not fit in 1 slot")

	// Slurm would show these ranks the same GPUs.
	for _, request := range []string{"--exclusive --gres=gpu:2", "--gres=gpu:2 --gpu-bind=map_gpu:0,0"} {
		s.Run("salloc -Q -N1 -n2 %s %s", request, torch+picksGPU).Succeeds().PrintsLines(two...)
	}
	s.Run("salloc -Q -N1 -n2 --exclusive --gres=gpu:2 tutti -q --framework jax %s", showNodeGPUs).Succeeds().
		PrintsLines("0 n1 0", "1 n1 1")
	s.Run("salloc -Q -N1 -n4 --ntasks-per-gpu=2 tutti --framework torch printenv LOCAL_RANK").Exits(0).
		PrintsLines("0", "1", "2", "3").Mentions("4 ranks share 2 GPUs on n1")
	s.Run("salloc -Q -N1 -n2 --gpus-per-task=1 tutti pool %s", torch+"-n 2 "+picksGPU).Succeeds().PrintsLines(two...)

	// Each of srun's tasks sees only its own. With ConstrainDevices that is number 0 in all, as env has it here.
	const tasks = "srun -Q -N1 -n2 --gpus-per-task=1 "
	s.Run(tasks + torch + picksGPU).Succeeds().PrintsLines(two...)
	s.Run(tasks+"tutti --framework jax sh -c 'echo $CUDA_VISIBLE_DEVICES $JAX_LOCAL_DEVICE_IDS'").Succeeds().
		PrintsLines("0 0", "1 0")
	s.Run(tasks + "env CUDA_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES=0 GPU_DEVICE_ORDINAL=0 ZE_AFFINITY_MASK=0 " +
		torch + "true").Exits(125).Mentions("add --gpu-bind=none to srun")
}
