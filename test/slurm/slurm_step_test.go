package slurm

import (
	"testing"

	. "tutti/test/harness"
)

// The step's daemon tells each task what it would do, so the agent's own environment shows it.
func TestALackOfMemoryDoesNotKillTheStep(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1, CurrentSlurm, "TESTCLUSTER_CONF=TaskPlugin=task/cgroup\nTaskPluginParam=OOMKillStep")
	const ofAgent = `tutti -n 1 sh -c 'grep -z ^SLURM_OOM_KILL_STEP= /proc/$PPID/environ | tr "\0" "\n"'`

	s.Run("salloc -Q srun printenv SLURM_OOM_KILL_STEP").Succeeds().Prints("1\n") // the control
	s.Run("salloc -Q " + ofAgent).Succeeds().Prints("SLURM_OOM_KILL_STEP=0\n")
}

// The files in which Slurm sets the frequency are stand-ins.
func TestTheJobsCPUFrequencyIsSet(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		s := NewCluster(t, 1, release, "TESTCLUSTER_AFFINITY=1", "TESTCLUSTER_CPUFREQ=1")
		const show = "tutti -n 1 sort -u /sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_setspeed"

		inJob(s, "--exclusive -n 1", show).Succeeds().Prints("3000000\n") // the control
		inJob(s, "--exclusive -n 1 --cpu-freq=2000000", show).Succeeds().Prints("2000000\n")
	})
}

func TestRanksFollowTheJobsMemoryBinding(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1, CurrentSlurm, "TESTCLUSTER_AFFINITY=1")
	const show = ` awk 'NR == 1 { print $2 }' /proc/self/numa_maps`

	for _, binding := range []string{"local", "prefer,map_mem:0", "v,mask_mem:0x1*2"} {
		inside, release := s.Allocate("-n 1 --mem-bind=" + binding)
		want := inside.Run("srun" + show).Exits(0).Shows("^(bind|prefer):").Stdout
		inside.Run("tutti" + show).Succeeds().Prints(want)
		release()
	}

	inside, release := s.Allocate("-n 1 --mem-bind=local")
	inside.Run("tutti pool tutti" + show).Succeeds().Shows("^bind:")
	inside.Run("tutti --membind none" + show).Succeeds().Prints("default\n")
	inside.Run("SLURM_MEM_BIND=nearby tutti true").Exits(125).Says("SLURM_MEM_BIND", "--membind")
	release()
}

func TestAFailedSqueueChangesNoRanksGPUs(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		s := NewCluster(t, 1, release, "TESTCLUSTER_GPUS=4")
		s.Write("bin/squeue", "#!/bin/sh\necho 'slurm_load_jobs error: Socket timed out' >&2; exit 1\n")
		const tutti, warning = "PATH=$PWD/bin:$PATH tutti ", "^warning: .*Socket timed out"

		const exclusive = "--exclusive -n 2 --gres=gpu:2"
		inJob(s, exclusive, tutti+showNodeGPUs).Exits(0).PrintsLines("0 n1 0,1", "1 n1 0,1").Says(warning)
		inJob(s, exclusive, tutti+"--gpu-bind none -n 1 "+showNodeGPUs).Exits(0).Prints("0 n1 0,1,2,3\n")
		s.Run("salloc -Q %s --gpu-bind=map_gpu:1,0 env %s", exclusive, tutti+showNodeGPUs).Exits(0).
			PrintsLines("0 n1 1", "1 n1 0")
		s.Run("salloc -Q -n 1 env " + tutti + "hostname").Exits(0).Prints("n1\n")
	})
}
