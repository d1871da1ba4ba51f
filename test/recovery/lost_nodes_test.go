package recovery

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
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
