package slurm

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// inJob runs a script as a batch job, and gives its output and status.
func inJob(s *Shell, options, script string) Result {
	s.T.Helper()
	s.Write("script", "#!/bin/bash\n"+script+"\n")
	// sbatch --wait looks only every few seconds.
	s.Write("batch", "#!/bin/sh\n./script >out 2>err\necho $? >status\n")
	r := s.Run("rm -f status; mkfifo status; sbatch -Q -o /dev/null %s batch || exit; "+
		"read status <status; cat out; cat err >&2; exit $status", options)
	r.Script = "sbatch " + options + ": " + script
	return r
}

const (
	showNodes    = `sh -c 'echo $TUTTI_RANK $SLURMD_NODENAME'`
	showNodeGPUs = `sh -c 'echo $TUTTI_RANK $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES'`
)

func TestRanksGetTheJobsGPUs(t *testing.T) { ForReleases(t, ranksGetTheJobsGPUs) }

func ranksGetTheJobsGPUs(t *testing.T, release string) {
	s := NewCluster(t, 3, release, "TESTCLUSTER_GPUS=2")
	const perTask = "-w n1,n2 -n 4 --ntasks-per-node=2 --gpus-per-task=1"
	own := []string{"0 n1 0", "1 n1 1", "2 n2 0", "3 n2 1"}
	all := []string{"0 n1 0,1", "1 n1 0,1", "2 n2 0,1", "3 n2 0,1"}

	// With a --network, every release takes the step that overlaps.
	for _, tutti := range []string{"tutti ", "env SLURM_NETWORK=no_vni tutti "} {
		inJob(s, perTask, tutti+showNodeGPUs).Succeeds().PrintsLines(own...)
		inJob(s, perTask, tutti+"--gpu-bind none "+showNodeGPUs).Succeeds().PrintsLines(all...)
		inJob(s, "-N 3 -n 3 --gpus=6", tutti+showNodeGPUs).Succeeds().PrintsLines("0 n1 0,1", "1 n2 0,1", "2 n3 0,1")
		inJob(s, "-w n1,n2 -n 2 --gpus=3", tutti+showNodeGPUs).Succeeds().PrintsLines("0 n1 0,1", "1 n2 0")
	}

	s.Run("salloc -Q %s tutti %s", perTask, showNodeGPUs).Succeeds().PrintsLines(own...)
	s.Run("salloc -Q -w n1 -n 2 --gres=gpu:2 --gpu-bind=map_gpu:1,0 tutti %s", showNodeGPUs).Succeeds().
		PrintsLines("0 n1 1", "1 n1 0")
	inJob(s, perTask, "tutti -N 1 --gpus-per-rank 2 "+showNodeGPUs).Succeeds().PrintsLines("0 n1 0,1", "1 n2 0,1")

	// Each launch waits for the other, so both steps hold the GPUs at once.
	inJob(s, perTask, "mkfifo pipe; tutti -n 1 sh -c 'echo met >pipe' & tutti -n 1 cat pipe; wait").Succeeds().
		Prints("met\n")
}

func TestAHeterogeneousJobUsesItsFirstComponent(t *testing.T) {
	ForReleases(t, aHeterogeneousJobUsesItsFirstComponent)
}

func aHeterogeneousJobUsesItsFirstComponent(t *testing.T, release string) {
	// Only the backfill scheduler starts such a job.
	s := NewCluster(t, 3, release, "TESTCLUSTER_GPUS=2",
		"TESTCLUSTER_CONF=SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1")
	const components = "-w n1,n2 -n 4 --ntasks-per-node=2 --gpus-per-task=1 : -w n3 -n 3"
	first := []string{"0 n1 0", "1 n1 1", "2 n2 0", "3 n2 1"}

	inJob(s, components, "tutti "+showNodeGPUs).Succeeds().PrintsLines(first...)
	s.Run("salloc -Q %s tutti %s", components, showNodeGPUs).Succeeds().PrintsLines(first...)
	inJob(s, "-w n1,n2 --ntasks-per-node=2 : -w n3 -n 3", "srun --het-group=1 -n 1 tutti -n 2 "+showNodes).Succeeds().
		PrintsLines("0 n1", "1 n1")
	inJob(s, "-w n1 : -w n2 -n 2 -c 2 --gpus-per-task=1", "tutti "+showNodeGPUs).Succeeds().PrintsLines("0 n1")
	inJob(s, components, "tutti -host n3 true").Exits(125).Says(`^n3 is not in the Slurm allocation`, "--launcher ssh")
}

func TestNodeNamesOfAnyShape(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"c%d-ib", "n%02d.hpc.org", "n%02d.rack7", "Rack_2x%03d"} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			s := NewCluster(t, 3, "TESTCLUSTER_NAMES="+pattern)
			on := func(rank, node int) string { return fmt.Sprintf("%d "+pattern, rank, node) }

			inJob(s, "-N 3", "tutti "+showNodes).Succeeds().PrintsLines(on(0, 1), on(1, 2), on(2, 3))
			inJob(s, "-N 3", "tutti -host "+fmt.Sprintf(pattern, 3)+" "+showNodes).Succeeds().PrintsLines(on(0, 3))
		})
	}
}

func TestANodesHostNameMayDifferFromItsName(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3, "TESTCLUSTER_NAMES=c%d-ib")
	inJob(s, "-N 3", "tutti -host n2,c3-ib "+showNodes).Succeeds().PrintsLines("0 c2-ib", "1 c3-ib")
	inJob(s, "-N 3", "tutti --launcher ssh hostname").Succeeds().PrintsLines("n1", "n2", "n3")
	inJob(s, "-N 3", "tutti --launcher ssh -host c2-ib hostname").Succeeds().PrintsLines("n2")
	inJob(s, "-N 3", "tutti --nolocal hostname").Succeeds().PrintsLines("n2", "n3")
	s.On("n2").Run("salloc -Q -N 3 tutti --nolocal hostname").Succeeds().PrintsLines("n1", "n3")
}

func TestLaunchesGoOnAfterAJobLosesANode(t *testing.T) {
	ForReleases(t, launchesGoOnAfterAJobLosesANode)
}

func launchesGoOnAfterAJobLosesANode(t *testing.T, release string) {
	s := NewCluster(t, 3, release)
	const lose = "scontrol update NodeName=n2 State=DOWN Reason=test\n"
	const warning = `^warning: Slurm job \d+ no longer has n2; going on with the other 2 nodes`
	script := strings.Join([]string{"tutti " + showNodes, "tutti -host n3:1 hostname", "tutti -host n2 true"}, "\n")

	inJob(s, "--no-kill -N 3 --ntasks-per-node=2", lose+script).Exits(125).
		PrintsLines("0 n1", "1 n1", "2 n3", "3 n3", "n3").
		Says(warning, warning, `^n2 is not in the Slurm allocation \(n\[1,3\]\)`, "--launcher ssh")
}

func TestTheJobsGPUFrequencyAndPlugInOptionsReachTheStep(t *testing.T) {
	ForReleases(t, theJobsGPUFrequencyAndPlugInOptionsReachTheStep)
}

func theJobsGPUFrequencyAndPlugInOptionsReachTheStep(t *testing.T, release string) {
	files := NewShell(t)
	files.Write("plugstack.conf", "")
	s := NewCluster(t, 2, release, "TESTCLUSTER_GPUS=1", "TESTCLUSTER_CONF=PlugStackConfig="+files.Dir+"/plugstack.conf")
	version := s.SlurmRelease()
	plugIn := Compile(t, "gcc", "spank", fmt.Sprint("spank", version, ".so"), "-shared", "-fPIC",
		fmt.Sprint("-DYEAR=", version/100), fmt.Sprint("-DMONTH=", version%100))
	files.Write("plugstack.conf", "required "+BinDir+"/"+plugIn+"\n")

	inJob(s, "-N 2 --colour=green", "tutti printenv COLOUR").Succeeds().PrintsLines("green", "green")
	inJob(s, "-N 2", "tutti printenv COLOUR").Succeeds().PrintsLines("none", "none")

	// Asked for a frequency, a node without a GPU driver says on the step's stderr that it cannot set one.
	s.Write("bin/srun", "#!/bin/sh\nexec /usr/bin/srun \"$@\" 2>"+s.Dir+"/said\n")
	const refusals = "PATH=$PWD/bin:$PATH tutti true; grep -c GpuFreq=control_disabled said"
	inJob(s, "-N 2 --gres=gpu:1 --gpu-freq=high", refusals).Prints("2\n")
	inJob(s, "-N 2 --gres=gpu:1", refusals).Prints("0\n")
}

func TestCPUsPerTaskCountsWhatSlurmCounts(t *testing.T) {
	t.Parallel()
	s := newSimulatedCluster(t, []shape{{1, 8, 2, 0}}, InstalledSlurm)
	const plan = `tutti --dry-run --json true | grep -o '"cpus":"[^"]*"' | cut -d'"' -f4`

	inJob(s, "-n 2 -c 4", plan).Succeeds().Prints("0-3\n4-7\n")
	for _, cores := range []string{"--hint=nomultithread", "--threads-per-core=1"} {
		inJob(s, "-n 2 -c 4 "+cores, plan).Succeeds().Prints("0,2,4,6\n8,10,12,14\n")
	}
}
