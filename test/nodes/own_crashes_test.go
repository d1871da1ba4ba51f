package nodes

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestRemoteCrashes(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		for _, who := range []string{"agent", "keeper"} {
			job, _, victim := idleJob(s, via, MPICH5, "")
			if who == "keeper" {
				victim = ParentOf(t, victim)
			}
			Must(t, syscall.Kill(victim, syscall.SIGABRT))
			job.Wait().ReportsCrash("lost n2: tutti's "+who,
				func(path string) string { return s.Cluster.File("n2", path) })
			s.AwaitNothingLeft()
		}
	})
}

func TestTaskCrashes(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	job := s.Start("exec srun -Q -n 2 tutti sh -c 'echo $TUTTI_RANK under $PPID; exec sleep 1000'")
	job.AwaitOutput("under", 2)
	Must(t, syscall.Kill(Number(t, job.AwaitOutput(`1 under (\d+)\n`, 1)[0][1]), syscall.SIGABRT))
	job.Wait().Exits(137).Mentions("^SIGABRT: abort").Mentions("^tutti: rank 1 on n1 was killed")
	s.AwaitNothingLeft()
}
