package slurm

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	. "tutti/test/harness"
)

var trainingJobs = flag.Int("training-jobs", 8, "how many jobs TestTrainings draws for each release; 0 runs them all")

// picksGPU prints a rank, its local rank, and the GPU that this names.
const picksGPU = `sh -c 'echo $RANK $LOCAL_RANK $(echo $CUDA_VISIBLE_DEVICES, | cut -d, -f$((LOCAL_RANK + 1)))'`

// trainingJob is a command line, and what must come of it.
type trainingJob struct {
	line   string
	status int
	// lines are its output in any order, and message is a part of tutti's. With no message, tutti says nothing.
	lines   []string
	message string
}

func (j trainingJob) check(s *Shell) {
	r := s.Run(j.line)
	if j.message == "" {
		r.Succeeds()
	} else {
		r.Exits(j.status).Mentions(j.message)
	}
	if j.lines != nil {
		r.PrintsLines(j.lines...)
	}
}

func TestTrainings(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		jobs := slices.Concat(jobsWithAGPUForEachRank(), jobsOfTorchrunOnEachNode())
		if *trainingJobs > 0 {
			random := rand.New(rand.NewPCG(*Seed, uint64(len(release))))
			random.Shuffle(len(jobs), func(i, k int) { jobs[i], jobs[k] = jobs[k], jobs[i] })
			jobs = jobs[:min(*trainingJobs, len(jobs))]
		}

		s := NewCluster(t, 2, release, "TESTCLUSTER_GPUS=4").ForTester().With("TUTTI_OVERSUBSCRIBE=")
		writeTorchrunsFiles(s)
		for _, j := range jobs {
			j.check(s)
		}
	})
}

func jobsWithAGPUForEachRank() []trainingJob {
	const torch = "tutti -q --framework torch "
	const oneNode, twoNodes, tasks = "salloc -Q -N1 ", "salloc -Q -N2 ", "srun -Q -N1 -n2 --gpus-per-task=1 "
	const constrained = "env CUDA_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES=0 GPU_DEVICE_ORDINAL=0 ZE_AFFINITY_MASK=0 "
	two := []string{"0 0 0", "1 1 1"}

	return []trainingJob{
		// Ranks divide a node's only task.
		{line: oneNode + "--ntasks=1 --gres=gpu:4 tutti -q --gpus-per-rank 1 " + showNodeGPUs,
			lines: []string{"0 n1 0", "1 n1 1", "2 n1 2", "3 n1 3"}},
		{line: twoNodes + "--ntasks-per-node=1 -c4 --gres=gpu:4 " + torch + "-N 4 " + picksGPU,
			lines: []string{"0 0 0", "1 1 1", "2 2 2", "3 3 3", "4 0 0", "5 1 1", "6 2 2", "7 3 3"}},
		{line: twoNodes + "-n2 --exclusive --gpus-per-task=2 " + torch + "-n 4 " + picksGPU,
			lines: []string{"0 0 0", "1 1 1", "2 0 0", "3 1 1"}},
		{line: oneNode + "--ntasks=1 -c4 tutti -n 4 true", status: 125, message: "4 ranks do not fit in 1 slot"},

		// Slurm would show these ranks the same GPUs.
		{line: oneNode + "-n2 --exclusive --gres=gpu:2 " + torch + picksGPU, lines: two},
		{line: oneNode + "-n2 --gres=gpu:2 --gpu-bind=map_gpu:0,0 " + torch + picksGPU, lines: two},
		{line: oneNode + "-n2 --exclusive --gres=gpu:2 tutti -q --framework jax " + showNodeGPUs,
			lines: []string{"0 n1 0", "1 n1 1"}},
		{line: oneNode + "-n4 --ntasks-per-gpu=2 tutti --framework torch printenv LOCAL_RANK",
			lines: []string{"0", "1", "2", "3"}, message: "4 ranks share 2 GPUs on n1"},
		{line: oneNode + "-n2 --gpus-per-task=1 tutti pool " + torch + "-n 2 " + picksGPU, lines: two},

		// Each of srun's tasks sees only its own. With ConstrainDevices that is number 0 in all.
		{line: tasks + torch + picksGPU, lines: two},
		{line: tasks + "tutti --framework jax sh -c 'echo $CUDA_VISIBLE_DEVICES $JAX_LOCAL_DEVICE_IDS'",
			lines: []string{"0 0", "1 0"}},
		{line: tasks + constrained + torch + "true", status: 125, message: "add --gpu-bind=none to srun"},
	}
}
