package pool

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestMemoryAndWholeNodesInASlurmJob(t *testing.T) {
	t.Parallel()
	s, spawner := NewCluster(t, 2).With(QuickInit...).With(OverOFI...), MPICH5.Build(t, "dynamic")
	inside, release := s.Allocate("-N 2 --ntasks-per-node 2 --mem 1000")
	defer release()

	inside.Run("tutti --mem-per-rank 600M -n 2 hostname").Succeeds().PrintsLines("n1", "n2")
	inside.Run("tutti --mem-per-rank 600M -n 3 true").Exits(125).
		Says("^3 ranks with 600 MiB each do not fit: there is room for 2, .* 1000 MiB of memory on n1", "--mem-per-rank")
	inside.Run("tutti --mem-per-rank 600M -n 1 %s spawn %[1]s 2 quiet", spawner).Prints("spawn failed\n").
		Mentions("there is room for 1 beside those that run")

	p := inside.OpenPool("exec tutti pool")
	p.Run("tutti --mem-per-rank 1g -n 1 true").Exits(125).
		Says("^1 rank with 1 GiB can never fit .* at most 1000 MiB on a node", "--mem-per-rank")
	large := p.Holder("-n 1 --mem-per-rank 600M")
	large.AwaitOutput("n1 ", 1)
	p.Run("TUTTI_MEM_PER_RANK=600M tutti -n 1 hostname").Succeeds().Prints("n2\n")
	p.Run("tutti --mem-per-rank 600M -n 1 %s spawn %[1]s 1 quiet", spawner).Prints("spawn failed\n").
		Mentions("at most 400 MiB on a node")

	// A job of a whole node keeps others off its idle core, on which it may spawn.
	alone := p.Holder("-n 1 --exclusive")
	alone.AwaitOutput("n2 ", 1)
	p.AwaitStatus(".*1 of 4 cores idle")
	alone.Finish().Succeeds()
	p.Run("tutti --exclusive -n 1 %s spawn %[1]s 1 child", spawner).Succeeds().Shows("^child 0 of 1 app 0 on n2 ")
	large.Finish().Succeeds()
	p.Close().Succeeds()
}

func TestAPoolCountsTheMemoryOfItsCgroup(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t)
	enter := s.Cgroup("memory", map[string]string{"memory.limit_in_bytes": "900M", "memory.max": "900M"})
	s.Write("config.toml", "mem-per-rank = '1G'\n")
	s.Run(enter+"env TUTTI_SITE_CONFIG=$PWD/config.toml tutti pool tutti -n 1 true").Exits(125).
		Says("^1 rank with 1 GiB can never fit .* and 900 MiB of memory$", "--mem-per-rank")
}

func TestAJobInAPoolGetsCoresForItsThreads(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.OnTwoCores()
	const count = " env -u OMP_NUM_THREADS nproc"
	p := s.OpenPool("exec tutti pool")
	one := p.Run("tutti -n 1" + count).Succeeds().Stdout
	both := s.Run(count).Stdout
	if one == both {
		t.Fatalf("a job with no threads has all %s CPUs", both)
	}

	p.Run("tutti -n 1 -x OMP_NUM_THREADS=2" + count).Succeeds().Prints(both)
	p.Run("OMP_NUM_THREADS=9 tutti -n 1" + count).Exits(0).Prints(both).Says("--cpus-per-rank 9")
	p.Run("OMP_NUM_THREADS=9 tutti -q -n 1 --cpus-per-rank 1" + count).Succeeds().Prints(one)
	p.Close().Succeeds()

	// A script has one core, and its launches have more.
	s.Write("jobs", "echo script $("+count+"); tutti -n 1"+count+"\n")
	ran := s.Run("OMP_NUM_THREADS=2 tutti pool --jobs jobs").Exits(0).Prints("script " + one + both)
	ran.Check(!strings.Contains(ran.Stderr, "warning"), "no warning")
}

func TestALineThatCannotEndInTimeIsLeftForTheNextRun(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		s := NewCluster(t, 1, release)
		const sweep = "salloc -Q -n 1 -t %s tutti pool --jobs jobs --log log"
		s.Write("jobs", "-n 1 --timeout 1m echo short\n-n 1 --timeout 2h echo long\n-n 1 echo unlimited\n")
		s.Run(sweep, "10").Exits(125).PrintsLines("short", "unlimited").Mentions("1 left to run").
			Mentions(`its --timeout is 2h0m0s, and the allocation ends in \d+m`)
		s.Run(sweep, "UNLIMITED").Exits(0).Prints("long\n")

		s.Write("jobs", "-n 1 --timeout 1m sh -c 'scontrol update job=$SLURM_JOB_ID TimeLimit=600'\n"+
			"-n 1 --timeout 2h echo raised\n")
		// Only a step or a batch script has SLURM_JOB_END_TIME.
		s.Run("srun -Q -n 1 -t 10 tutti pool --jobs jobs").Exits(0).Prints("raised\n")

		// A launch of a pool's command cannot be left for later.
		s.Run("salloc -Q -n 1 -t 10 tutti pool tutti --timeout 2h echo ran").Succeeds().Prints("ran\n")
	})
}
