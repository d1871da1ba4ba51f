package test

import (
	"fmt"
	"strings"
	"testing"
)

// allocate returns a shell inside a new Slurm job, which lasts until release is called.
func (s *shell) allocate(options string) (inside *shell, release func()) {
	s.t.Helper()
	job := s.start("salloc -Q %s sh -c 'env | grep ^SLURM_; echo granted; cat'", options)
	job.awaitOutput("granted\n", 1)
	variables := strings.Fields(strings.TrimSuffix(job.stdout.String(), "granted\n"))
	return s.with(append(variables, "TUTTI_OVERSUBSCRIBE=")...), func() { job.finish().exits(0) }
}

const (
	showList = `sh -c 'echo $(hostname):${CUDA_VISIBLE_DEVICES-unset}'`
	holdList = `--stdin all sh -c 'echo $(hostname):${CUDA_VISIBLE_DEVICES-unset}; cat'`
)

// holdGPUs starts a launch that lasts until it is finished, and checks each rank's host and list of GPUs.
func holdGPUs(s *shell, tutti string, ranks ...string) *running {
	s.t.Helper()
	r := s.start(tutti + " " + holdList)
	r.awaitOutput(`.*\n`, len(ranks))
	result{t: s.t, script: r.script, stdout: r.stdout.String(), stderr: r.stderr.String()}.printsLines(ranks...)
	return r
}

func TestLaunchesSideBySideGetTheirOwnGPUsOfAJob(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, 1, currentSlurm, "TESTCLUSTER_GPUS=2")

	s, release := cluster.allocate("-n 2 --gpus-per-task=1")
	first, second := holdGPUs(s, "tutti -n 1", "n1:0"), holdGPUs(s, "TMPDIR=/tmp tutti -n 1", "n1:1")
	s.run("tutti -n 1 true").exits(125).says("^too few GPUs are free on n1 for 1 rank", "tutti pool")
	s.run("tutti -n 1 --gpu-bind none " + showList).exits(0).prints("n1:0,1\n")
	first.finish().succeeds()
	s.run("tutti -n 1 " + showList).succeeds().prints("n1:0\n")
	second.finish().succeeds()

	// A rank's own launch may use the GPUs of the launch that waits for it.
	s.on("n1").run("tutti -n 1 tutti -n 2 "+showList).exits(0).printsLines("n1:0", "n1:1")
	release()

	s, release = cluster.allocate("-n 2 --gres=gpu:2")
	first = holdGPUs(s, "tutti -n 1", "n1:0,1")
	s.run("tutti -n 1 " + showList).succeeds().prints("n1:0,1\n")
	first.finish().succeeds()
	release()
}

func TestAPoolLeasesTheGPUsThatTheJobAskedForEachTask(t *testing.T) {
	forReleases(t, func(t *testing.T, release string) {
		s := newCluster(t, 1, release, "TESTCLUSTER_GPUS=2")
		p := s.openPool("salloc -Q -n 2 --gpus-per-task=1 tutti pool")
		first, second := holdGPUs(p.shell, "tutti -n 1", "n1:0"), holdGPUs(p.shell, "tutti -n 1", "n1:1")
		second.finish().succeeds()
		p.run("tutti -n 1 --gpu-bind none " + showList).succeeds().prints("n1:0,1\n")
		first.finish().succeeds()
		p.close().succeeds()

		// A rank's own launch may use the GPU that the pool holds for it.
		const nested = "salloc -Q -n 2 --gpus-per-task=1 tutti pool tutti -n 1 tutti -n 1 "
		s.on("n1").run(nested + showList).exits(0).prints("n1:0\n")
	})
}

// newGPURig has an NVIDIA card in each of its two packages.
func newGPURig(t *testing.T) *rig {
	r := newRig(t)
	for card := range 2 {
		r.driveNVIDIA(r.plug(card, 0x10+card, "0302", "10de:20b0"), card)
		r.put(fmt.Sprint("/dev/nvidia", card), "")
	}
	return r
}

func TestLaunchesSideBySideShareAGPUOnlyIfAsked(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.run("hostname").stdout)
	const tutti = "tutti -n 1 --gpus-per-rank 1 "

	first := holdGPUs(r.shell, tutti+"--cpu-set 0", host+":0")
	r.run(tutti + "--cpu-set 1 " + showList).succeeds().prints(host + ":1\n")
	r.run("CUDA_VISIBLE_DEVICES=GPU-a0 "+tutti+"true").exits(125).says("hold 1 of 1$", "--oversubscribe")
	r.run("CUDA_VISIBLE_DEVICES=0 " + tutti + "--oversubscribe " + showList).succeeds().prints(host + ":0\n")
	r.run("tutti --gpus-per-rank 1 true").exits(125).says("for 2 ranks", "")
	r.run("tutti -n 1 " + showList).succeeds().prints(host + ":unset\n")
	first.finish().succeeds()
}

func TestSpawnedRanksKeepOffAnotherLaunchsGPU(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host, program := strings.TrimSpace(r.run("hostname").stdout), mpich5.build(t, "dynamic")
	r.write("child", "#!/bin/sh\necho child has $CUDA_VISIBLE_DEVICES\nexec "+program+" \"$@\"\n")

	other := holdGPUs(r.shell, "tutti -n 1 --gpus-per-rank 1", host+":0")
	r.with(quickInit...).run("tutti -n 1 --gpus-per-rank 1 %s spawn ./child 1 child", program).exits(0).
		shows("^child has 1$")
	other.finish().succeeds()
}

func TestAPoolHidesLeasedGPUsFromItsOtherJobs(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.run("hostname").stdout)
	p := r.openPool("exec tutti pool")

	p.run("tutti -n 1 " + showList).succeeds().prints(host + ":unset\n")
	for each, rest := range map[int]string{1: "1", 2: ""} {
		holder := holdGPUs(p.shell, fmt.Sprint("tutti -n 1 --gpus-per-rank ", each), host+":"+"0,1"[:2*each-1])
		p.run("tutti -n 1 " + showList).succeeds().prints(host + ":" + rest + "\n")
		holder.finish().succeeds()
		p.awaitStatus("0 running")
	}
	p.close().succeeds()
}

func TestAPoolAndTheLaunchesBesideItNeverShareAGPU(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.run("hostname").stdout)
	const tutti = "tutti -n 1 --gpus-per-rank 1 "
	p, other := r.openPool("exec tutti pool"), r.openPool("exec tutti pool")

	outside := holdGPUs(r.shell, tutti, host+":0")
	inside := holdGPUs(p.shell, tutti, host+":1")
	r.run(tutti+"true").exits(125).says("hold 2 of 2$", "")
	other.run(tutti + "--oversubscribe true").succeeds()

	queued := other.start(tutti + showList)
	other.awaitStatus("0 running, 1 waiting")
	inside.finish().succeeds()
	queued.wait().succeeds().prints(host + ":1\n")

	outside.finish().succeeds()
	p.close().succeeds()
	other.close().exits(0).says("^warning: jobs wait for GPUs, of which your launches outside the pool hold 2$")
}

func TestAJobThatAsksForNoGPUSeesNoneInAFileWhoseOtherJobsAsk(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.run("hostname").stdout)

	r.write("jobs", showList+"\n")
	r.run("tutti pool -q --jobs jobs").succeeds().prints(host + ":unset\n")
	r.write("jobs", showList+"\n--gpu-bind none "+showList+"\n--gpus-per-rank 1 true\n")
	r.run("tutti pool -q --jobs jobs").succeeds().printsLines(host+":", host+":unset")
}

// No PBS and no GPU is at hand. The node file, the list and the driver's files are stand-ins.
func TestANodeWhoseGPUsMayBeOtherJobsIsRefused(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1)
	s.on("n1").run(`mount -t tmpfs tmpfs /proc/driver; for i in 0 1; do
		gpu=/proc/driver/nvidia/gpus/0000:1$i:00.0; mkdir -p $gpu; echo "GPU UUID: GPU-$i" >$gpu/information
	done`).succeeds()
	s.write("nodes", "head\nn1\n")
	s = s.with("PBS_NODEFILE=nodes")

	s.run("tutti "+showList).succeeds().printsLines("head:unset", "n1:unset")
	s.run("CUDA_VISIBLE_DEVICES= tutti "+showList).succeeds().printsLines("head:", "n1:")
	s.run("CUDA_VISIBLE_DEVICES=0,1 tutti "+showList).succeeds().printsLines("head:0,1", "n1:unset")

	s = s.with("CUDA_VISIBLE_DEVICES=1")
	s.run("tutti "+showList).exits(125).prints("").says("^ranks on n1 would see all 2 GPUs", "-x CUDA_VISIBLE_DEVICES")
	s.run("tutti pool tutti "+showList).exits(125).prints("").says("^ranks on n1 would see all 2 GPUs", "")
	s.run("tutti -n 1 " + showList).succeeds().prints("head:1\n")
	s.run("tutti -x CUDA_VISIBLE_DEVICES "+showList).succeeds().printsLines("head:1", "n1:1")
	s.run("tutti --gpu-bind none "+showList).succeeds().printsLines("head:1", "n1:unset")
}
