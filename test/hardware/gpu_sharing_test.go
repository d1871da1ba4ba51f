package hardware

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

const (
	showList = `sh -c 'echo $(hostname):${CUDA_VISIBLE_DEVICES-unset}'`
	holdList = `--stdin all sh -c 'echo $(hostname):${CUDA_VISIBLE_DEVICES-unset}; cat'`
)

// holdGPUs starts a launch that lasts until it is finished, and checks each rank's host and list of GPUs.
func holdGPUs(s *Shell, tutti string, ranks ...string) *Running {
	s.T.Helper()
	r := s.Start(tutti + " " + holdList)
	r.AwaitOutput(`.*\n`, len(ranks))
	Result{T: s.T, Script: r.Script, Stdout: r.Stdout.String(), Stderr: r.Stderr.String()}.PrintsLines(ranks...)
	return r
}

func TestLaunchesSideBySideGetTheirOwnGPUsOfAJob(t *testing.T) {
	t.Parallel()
	cluster := NewCluster(t, 1, CurrentSlurm, "TESTCLUSTER_GPUS=2")

	s, release := cluster.Allocate("-n 2 --gpus-per-task=1")
	first, second := holdGPUs(s, "tutti -n 1", "n1:0"), holdGPUs(s, "TMPDIR=/tmp tutti -n 1", "n1:1")
	s.Run("tutti -n 1 true").Exits(125).Says("^too few GPUs are free on n1 for 1 rank", "tutti pool")
	s.Run("tutti -n 1 --gpu-bind none " + showList).Exits(0).Prints("n1:0,1\n")
	first.Finish().Succeeds()
	s.Run("tutti -n 1 " + showList).Succeeds().Prints("n1:0\n")
	second.Finish().Succeeds()

	// A rank's own launch may use the GPUs of the launch that waits for it.
	s.On("n1").Run("tutti -n 1 tutti -n 2 "+showList).Exits(0).PrintsLines("n1:0", "n1:1")
	release()

	s, release = cluster.Allocate("-n 2 --gres=gpu:2")
	first = holdGPUs(s, "tutti -n 1", "n1:0,1")
	s.Run("tutti -n 1 " + showList).Succeeds().Prints("n1:0,1\n")
	first.Finish().Succeeds()
	release()
}

func TestAPoolLeasesTheGPUsThatTheJobAskedForEachTask(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		s := NewCluster(t, 1, release, "TESTCLUSTER_GPUS=2")
		p := s.OpenPool("salloc -Q -n 2 --gpus-per-task=1 tutti pool")
		first, second := holdGPUs(p.Shell, "tutti -n 1", "n1:0"), holdGPUs(p.Shell, "tutti -n 1", "n1:1")
		second.Finish().Succeeds()
		p.Run("tutti -n 1 --gpu-bind none " + showList).Succeeds().Prints("n1:0,1\n")
		first.Finish().Succeeds()
		p.Close().Succeeds()

		// A rank's own launch may use the GPU that the pool holds for it.
		const nested = "salloc -Q -n 2 --gpus-per-task=1 tutti pool tutti -n 1 tutti -n 1 "
		s.On("n1").Run(nested + showList).Exits(0).Prints("n1:0\n")
	})
}

// newGPURig has an NVIDIA card in each of its two packages.
func newGPURig(t *testing.T) *simulatedNode {
	r := newSimulatedNode(t)
	for card := range 2 {
		r.driveNVIDIA(r.plug(card, 0x10+card, "0302", "10de:20b0"), card)
		r.put(fmt.Sprint("/dev/nvidia", card), "")
	}
	return r
}

func TestLaunchesSideBySideShareAGPUOnlyIfAsked(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.Run("hostname").Stdout)
	const tutti = "tutti -n 1 --gpus-per-rank 1 "

	first := holdGPUs(r.Shell, tutti+"--cpu-set 0", host+":0")
	r.Run(tutti + "--cpu-set 1 " + showList).Succeeds().Prints(host + ":1\n")
	r.Run("CUDA_VISIBLE_DEVICES=GPU-a0 "+tutti+"true").Exits(125).Says("hold 1 of 1$", "--oversubscribe")
	r.Run("CUDA_VISIBLE_DEVICES=0 " + tutti + "--oversubscribe " + showList).Succeeds().Prints(host + ":0\n")
	r.Run("tutti --gpus-per-rank 1 true").Exits(125).Says("for 2 ranks", "")
	r.Run("tutti -n 1 " + showList).Succeeds().Prints(host + ":unset\n")
	first.Finish().Succeeds()
}

func TestSpawnedRanksKeepOffAnotherLaunchsGPU(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host, program := strings.TrimSpace(r.Run("hostname").Stdout), MPICH5.Build(t, "dynamic")
	r.Write("child", "#!/bin/sh\necho child has $CUDA_VISIBLE_DEVICES\nexec "+program+" \"$@\"\n")

	other := holdGPUs(r.Shell, "tutti -n 1 --gpus-per-rank 1", host+":0")
	r.With(QuickInit...).Run("tutti -n 1 --gpus-per-rank 1 %s spawn ./child 1 child", program).Exits(0).
		Shows("^child has 1$")
	other.Finish().Succeeds()
}

func TestAPoolHidesLeasedGPUsFromItsOtherJobs(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.Run("hostname").Stdout)
	p := r.OpenPool("exec tutti pool")

	p.Run("tutti -n 1 " + showList).Succeeds().Prints(host + ":unset\n")
	for each, rest := range map[int]string{1: "1", 2: ""} {
		holder := holdGPUs(p.Shell, fmt.Sprint("tutti -n 1 --gpus-per-rank ", each), host+":"+"0,1"[:2*each-1])
		p.Run("tutti -n 1 " + showList).Succeeds().Prints(host + ":" + rest + "\n")
		holder.Finish().Succeeds()
		p.AwaitStatus("0 running")
	}
	p.Close().Succeeds()
}

func TestAPoolAndTheLaunchesBesideItNeverShareAGPU(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.Run("hostname").Stdout)
	const tutti = "tutti -n 1 --gpus-per-rank 1 "
	p, other := r.OpenPool("exec tutti pool"), r.OpenPool("exec tutti pool")

	outside := holdGPUs(r.Shell, tutti, host+":0")
	inside := holdGPUs(p.Shell, tutti, host+":1")
	r.Run(tutti+"true").Exits(125).Says("hold 2 of 2$", "")
	other.Run(tutti + "--oversubscribe true").Succeeds()

	queued := other.Start(tutti + showList)
	other.AwaitStatus("0 running, 1 waiting")
	inside.Finish().Succeeds()
	queued.Wait().Succeeds().Prints(host + ":1\n")

	outside.Finish().Succeeds()
	p.Close().Succeeds()
	other.Close().Exits(0).Says("^warning: jobs wait for GPUs, of which your launches outside the pool hold 2$")
}

func TestAJobThatAsksForNoGPUSeesNoneInAFileWhoseOtherJobsAsk(t *testing.T) {
	t.Parallel()
	r := newGPURig(t)
	host := strings.TrimSpace(r.Run("hostname").Stdout)

	r.Write("jobs", showList+"\n")
	r.Run("tutti pool -q --jobs jobs").Succeeds().Prints(host + ":unset\n")
	r.Write("jobs", showList+"\n--gpu-bind none "+showList+"\n--gpus-per-rank 1 true\n")
	r.Run("tutti pool -q --jobs jobs").Succeeds().PrintsLines(host+":", host+":unset")
}

// No PBS and no GPU is at hand. The node file, the list and the driver's files are stand-ins.
func TestANodeWhoseGPUsMayBeOtherJobsIsRefused(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.On("n1").Run(`mount -t tmpfs tmpfs /proc/driver; for i in 0 1; do
		gpu=/proc/driver/nvidia/gpus/0000:1$i:00.0; mkdir -p $gpu; echo "GPU UUID: GPU-$i" >$gpu/information
	done`).Succeeds()
	s.Write("nodes", "head\nn1\n")
	s = s.With("PBS_NODEFILE=nodes")

	s.Run("tutti "+showList).Succeeds().PrintsLines("head:unset", "n1:unset")
	s.Run("CUDA_VISIBLE_DEVICES= tutti "+showList).Succeeds().PrintsLines("head:", "n1:")
	s.Run("CUDA_VISIBLE_DEVICES=0,1 tutti "+showList).Succeeds().PrintsLines("head:0,1", "n1:unset")

	s = s.With("CUDA_VISIBLE_DEVICES=1")
	s.Run("tutti "+showList).Exits(125).Prints("").Says("^ranks on n1 would see all 2 GPUs", "-x CUDA_VISIBLE_DEVICES")
	s.Run("tutti pool tutti "+showList).Exits(125).Prints("").Says("^ranks on n1 would see all 2 GPUs", "")
	s.Run("tutti -n 1 " + showList).Succeeds().Prints("head:1\n")
	s.Run("tutti -x CUDA_VISIBLE_DEVICES "+showList).Succeeds().PrintsLines("head:1", "n1:1")
	s.Run("tutti --gpu-bind none "+showList).Succeeds().PrintsLines("head:1", "n1:unset")
}
