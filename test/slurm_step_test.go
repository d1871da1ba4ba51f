package test

import (
	"syscall"
	"testing"
)

// takeAway has Slurm give a node up. Slurm kills the step there, and sweep removes the files that it leaves.
func takeAway(s *Shell, node string) (sweep func()) {
	s.T.Helper()
	s.Run("scontrol update NodeName=%s State=DOWN Reason=test", node).Succeeds()
	return func() {
		s.T.Helper()
		s.Run("tutti -host %s true", node).Succeeds()
	}
}

func TestOnACurrentSlurmAPoolOutlivesANode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3, CurrentSlurm)
	p := s.OpenPool("salloc -Q --no-kill -N 3 --ntasks-per-node 2 tutti pool")
	bystander, job := p.Holder("-host n2 -n 1"), p.Holder("-host n3 -n 1")
	bystander.AwaitOutput(HeldSeat, 1)
	job.AwaitOutput(HeldSeat, 1)

	defer takeAway(s, "n3")()
	job.Wait().Exits(125).Mentions("lost n3")
	p.Run("tutti -n 3 hostname").Succeeds().PrintsLines("n1", "n1", "n2")
	bystander.Finish().Succeeds()
	p.Close().Mentions("the pool goes on with 4 cores")
}

// Slurm kills a node's processes in turn, so an agent may live to see its keeper die.
func TestSurvivorsOutliveANodesKeeper(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3).With(QuickInit...)
	job := s.Start("salloc -Q -N 3 --ntasks-per-node 1 tutti --with-ft ulfm %s 0", OpenMPI5.Build(t, "ulfm"))
	members(job, 3, 1)

	agent := ParentOf(t, Number(t, job.AwaitOutput(`pid (\d+) on n3`, 1)[0][1]))
	Must(t, syscall.Kill(ParentOf(t, agent), syscall.SIGKILL))
	members(job, 2, 1)
	finishSurvivors(s, job, 2).Mentions("^tutti: lost n3")
}

func TestSurvivorsOutliveANodeThatSlurmTakesAway(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		s, program := NewCluster(t, 3, release).With(QuickInit...), OpenMPI5.Build(t, "ulfm")
		job := s.Start("salloc -Q --no-kill -N 3 --ntasks-per-node 1 tutti --with-ft ulfm %s 0", program)
		members(job, 3, 1)

		defer takeAway(s, "n3")()
		members(job, 2, 1)
		finishSurvivors(s, job, 2).Mentions("^tutti: lost n3")
	})
}

func TestOnACurrentSlurmAJobRestartsWithoutItsFailedNode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3, CurrentSlurm)
	job := s.Start("salloc -Q --no-kill -N 3 --ntasks-per-node 1 tutti --max-restarts 1 -n 2 " + showNodeAndWait)
	agentOn(job, "n2", 2)

	defer takeAway(s, "n2")()
	restartedOn(job.Wait(), "n1", "n3").Says("n2.*; restart 1 of 1, without n2$")
}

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
