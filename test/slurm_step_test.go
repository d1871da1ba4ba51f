package test

import (
	"syscall"
	"testing"
)

// takeAway has Slurm give a node up. Slurm kills the step there, and sweep removes the files that it leaves.
func takeAway(s *shell, node string) (sweep func()) {
	s.t.Helper()
	s.run("scontrol update NodeName=%s State=DOWN Reason=test", node).succeeds()
	return func() {
		s.t.Helper()
		s.run("tutti -host %s true", node).succeeds()
	}
}

func TestOnACurrentSlurmAPoolOutlivesANode(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3, currentSlurm)
	p := s.openPool("salloc -Q --no-kill -N 3 --ntasks-per-node 2 tutti pool")
	bystander, job := p.holder("-host n2 -n 1"), p.holder("-host n3 -n 1")
	bystander.awaitOutput(heldSeat, 1)
	job.awaitOutput(heldSeat, 1)

	defer takeAway(s, "n3")()
	job.wait().exits(125).mentions("lost n3")
	p.run("tutti -n 3 hostname").succeeds().printsLines("n1", "n1", "n2")
	bystander.finish().succeeds()
	p.close().mentions("the pool goes on with 4 cores")
}

// Slurm kills a node's processes in turn, so an agent may live to see its keeper die.
func TestSurvivorsOutliveANodesKeeper(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3).with(quickInit...)
	job := s.start("salloc -Q -N 3 --ntasks-per-node 1 tutti --with-ft ulfm %s 0", openMPI5.build(t, "ulfm"))
	members(job, 3, 1)

	agent := parentOf(t, number(t, job.awaitOutput(`pid (\d+) on n3`, 1)[0][1]))
	must(t, syscall.Kill(parentOf(t, agent), syscall.SIGKILL))
	members(job, 2, 1)
	finishSurvivors(s, job, 2).mentions("^tutti: lost n3")
}

func TestSurvivorsOutliveANodeThatSlurmTakesAway(t *testing.T) {
	forReleases(t, func(t *testing.T, release string) {
		s, program := newCluster(t, 3, release).with(quickInit...), openMPI5.build(t, "ulfm")
		job := s.start("salloc -Q --no-kill -N 3 --ntasks-per-node 1 tutti --with-ft ulfm %s 0", program)
		members(job, 3, 1)

		defer takeAway(s, "n3")()
		members(job, 2, 1)
		finishSurvivors(s, job, 2).mentions("^tutti: lost n3")
	})
}

func TestOnACurrentSlurmAJobRestartsWithoutItsFailedNode(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3, currentSlurm)
	job := s.start("salloc -Q --no-kill -N 3 --ntasks-per-node 1 tutti --max-restarts 1 -n 2 " + mover)
	agentOn(job, "n2", 2)

	defer takeAway(s, "n2")()
	restartedOn(job.wait(), "n1", "n3").says("n2.*; restart 1 of 1, without n2$")
}

// The step's daemon tells each task what it would do, so the agent's own environment shows it.
func TestALackOfMemoryDoesNotKillTheStep(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1, currentSlurm, "TESTCLUSTER_CONF=TaskPlugin=task/cgroup\nTaskPluginParam=OOMKillStep")
	const ofAgent = `tutti -n 1 sh -c 'grep -z ^SLURM_OOM_KILL_STEP= /proc/$PPID/environ | tr "\0" "\n"'`

	s.run("salloc -Q srun printenv SLURM_OOM_KILL_STEP").succeeds().prints("1\n") // the control
	s.run("salloc -Q " + ofAgent).succeeds().prints("SLURM_OOM_KILL_STEP=0\n")
}

// The files in which Slurm sets the frequency are stand-ins.
func TestTheJobsCPUFrequencyIsSet(t *testing.T) {
	forReleases(t, func(t *testing.T, release string) {
		s := newCluster(t, 1, release, "TESTCLUSTER_AFFINITY=1", "TESTCLUSTER_CPUFREQ=1")
		const show = "tutti -n 1 sort -u /sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_setspeed"

		inJob(s, "--exclusive -n 1", show).succeeds().prints("3000000\n") // the control
		inJob(s, "--exclusive -n 1 --cpu-freq=2000000", show).succeeds().prints("2000000\n")
	})
}

func TestRanksFollowTheJobsMemoryBinding(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1, currentSlurm, "TESTCLUSTER_AFFINITY=1")
	const show = ` awk 'NR == 1 { print $2 }' /proc/self/numa_maps`

	for _, binding := range []string{"local", "prefer,map_mem:0", "v,mask_mem:0x1*2"} {
		inside, release := s.allocate("-n 1 --mem-bind=" + binding)
		want := inside.run("srun" + show).exits(0).shows("^(bind|prefer):").stdout
		inside.run("tutti" + show).succeeds().prints(want)
		release()
	}

	inside, release := s.allocate("-n 1 --mem-bind=local")
	inside.run("tutti pool tutti" + show).succeeds().shows("^bind:")
	inside.run("tutti --membind none" + show).succeeds().prints("default\n")
	inside.run("SLURM_MEM_BIND=nearby tutti true").exits(125).says("SLURM_MEM_BIND", "--membind")
	release()
}

func TestAFailedSqueueChangesNoRanksGPUs(t *testing.T) {
	forReleases(t, func(t *testing.T, release string) {
		s := newCluster(t, 1, release, "TESTCLUSTER_GPUS=4")
		s.write("bin/squeue", "#!/bin/sh\necho 'slurm_load_jobs error: Socket timed out' >&2; exit 1\n")
		const tutti, warning = "PATH=$PWD/bin:$PATH tutti ", "^warning: .*Socket timed out"

		const exclusive = "--exclusive -n 2 --gres=gpu:2"
		inJob(s, exclusive, tutti+showNodeGPUs).exits(0).printsLines("0 n1 0,1", "1 n1 0,1").says(warning)
		inJob(s, exclusive, tutti+"--gpu-bind none -n 1 "+showNodeGPUs).exits(0).prints("0 n1 0,1,2,3\n")
		s.run("salloc -Q %s --gpu-bind=map_gpu:1,0 env %s", exclusive, tutti+showNodeGPUs).exits(0).
			printsLines("0 n1 1", "1 n1 0")
		s.run("salloc -Q -n 1 env " + tutti + "hostname").exits(0).prints("n1\n")
	})
}
