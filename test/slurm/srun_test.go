package slurm

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// open-mpi/ompi#8299
func TestSrunTasksGetTheirLocality(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI5}, func(t *testing.T, l Library) {
		s := NewCluster(t, 1, "TESTCLUSTER_AFFINITY=1").With(QuickInit...)
		s.Run("srun -Q -N1 -n2 --cpu-bind=cores tutti %s split", l.Program(t)).Succeeds().Shows(`^rank 1 node 2 package 2 numa 2 l3 \d core 1$`)
		s.Run("srun -Q -N1 -n2 --cpu-bind=map_cpu:1,0 tutti "+ShowCPUs).Succeeds().PrintsLines("0 1", "1 0")
		s.Run("PMIX_MCA_psec=native srun -Q -N1 -n2 --cpu-bind=cores --mpi=pmix %s split", l.Program(t)).Exits(0).Shows("^rank 1 node 2 package 1 numa 1 ") // the control
		s.On("n1").Run("rm -rf /run/tmp/* /dev/shm/*")
	})
}

func TestSrunTasksAreOneJob(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		s := NewCluster(t, 3).With(QuickInit...)
		for _, pmi := range []string{"pmi2", "pmix"} {
			for layout, sizes := range map[string][]int{"-n6 -m block --ntasks-per-node=2": {2, 2, 2, 2, 2, 2}, "-n6 -m cyclic --ntasks-per-node=2": {2, 2, 2, 2, 2, 2}, "-n5 -m cyclic": {3, 1, 1, 3, 3}} {
				s.AwaitIdleNodes()
				r := s.Run("srun -Q --mpi=%s -N3 %s tutti %s split", pmi, layout, l.Program(t)).Succeeds()
				for rank, size := range sizes {
					r.Shows(fmt.Sprintf("^rank %d node %d ", rank, size))
				}
			}
		}
	})
}

func TestSrunFaults(t *testing.T) {
	t.Parallel()
	s, program := NewCluster(t, 2).With(QuickInit...), OpenMPI4.Program(t)
	const srun = "srun -Q --mpi=pmi2 -N2 --ntasks-per-node=2 "
	s.Run(srun+"tutti %s fail segv", program).Exits(139).Says("^rank 3 on n2 was killed by SIGSEGV", "^stopped the other 3 ranks$")
	s.Run(srun+"tutti %s fail abort 42", MPICH5.Program(t)).Exits(42).Says("^rank 3 on n2 called MPI_Abort with code 42", "stopped")
	s.Run(srun + "tutti ./missing").Exits(127).Says("cannot find ./missing")
	s.Run("salloc -Q -N2 -n8 sh -c 'for i in 1 2; do "+srun+"--overlap -n4 tutti %s hello & done; wait'", program).Succeeds().PrintsLines(append(Hellos(4), Hellos(4)...)...)
	s.AwaitNothingLeft()

	job := s.Start("exec "+srun+"tutti %s idle", program)
	job.AwaitOutput("ready", 4)
	firstOnN2 := Number(t, job.AwaitOutput(`ready 2 pid \d+ agent (\d+)`, 1)[0][1])
	Must(t, syscall.Kill(agentBelow(t, firstOnN2), syscall.SIGKILL))
	job.Wait().Exits(125).Says("^lost n2", "stopped")
	s.AwaitNothingLeft()

	job = s.Start("exec "+srun+"tutti %s idle", program)
	job.AwaitOutput("ready", 4)
	s.Run("scancel $(squeue -h -t running -o %i)").Succeeds()
	r := job.Wait()
	r.Check(r.Status != 0, "a failure")
	s.AwaitNothingLeft()

	for task, want := range map[int]string{
		3: "^task 3 on n2 did not start tutti within 3s", 2: "^the first task on n2 did not start tutti",
	} {
		s.Run(srun+`sh -c '[ $SLURM_PROCID != %d ] || exec sleep 1000; exec tutti --node-timeout 3 true'`, task).
			Mentions("^tutti: " + want[1:])
	}
}

func TestTaskZeroNeverStartsTutti(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	const tasks = ` sh -c '[ $SLURM_PROCID = 0 ] || exec tutti --node-timeout 2 true'`
	for _, flags := range []string{
		"-N1 -n3", "--mpi=pmi2 -N2 --ntasks-per-node=2", "--mpi=pmix -N2 -n4 -m cyclic --ntasks-per-node=2",
	} {
		r := s.Run("srun -Q " + flags + tasks).Exits(125).Mentions(`^tutti: task 0 (on n1 )?did not start tutti within 2s`)
		r.Check(!strings.Contains(r.Stderr, "task 2 on"), "no blame for a task that did start")
	}
}

func TestFilesOfAKilledStepGoWithTheNextLaunch(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(QuickInit...)
	for _, next := range []string{"env true", OpenMPI4.Program(t) + " hello"} {
		job := s.Start("exec srun -Q --mpi=pmi2 -N2 --ntasks-per-node=2 tutti %s idle", MPICH5.Program(t))
		job.AwaitOutput("ready", 4)
		job.Signal(syscall.SIGTERM)
		job.Wait()
		s.Run("tutti -host n1,n2 " + next).Succeeds()
		s.AwaitNothingLeft()
	}
}

// agentBelow returns the agent that a task has started, through its keeper.
func agentBelow(t *testing.T, task int) int {
	out, err := exec.Command("sh", "-c", fmt.Sprintf("ps -o pid= --ppid $(ps -o pid=,comm= --ppid %d | awk '$2 == \"tutti\" { print $1 }')", task)).Output()
	Must(t, err)
	return Number(t, string(out))
}

func TestSrunForms(t *testing.T) { ForReleases(t, srunForms) }

func srunForms(t *testing.T, release string) {
	s, dynamic := NewCluster(t, 2, release).With(QuickInit...), OpenMPI4.Build(t, "dynamic")
	s.Run("srun -Q -n 4 tutti -n 4 ./app").Exits(125).Says("^srun started 4 copies of tutti", "the same command without srun")
	s.Run("srun -Q -N 2 --mpi=none tutti true").Exits(125).Says("need Slurm's PMI", "--mpi=pmi2")
	const size = " printenv TUTTI_SIZE"
	s.Run("srun -Q -n 1 -c 4 tutti" + size).Succeeds().Prints("1\n")
	s.Run("srun -Q -n 1 -c 4 tutti -n 4" + size).Succeeds().Prints("4\n4\n4\n4\n")
	s.Run("srun -Q -n 2 tutti tutti -n 1" + size).Succeeds().Prints("1\n1\n")
	s.Run("echo in | srun -Q -l -i 1 -N 1 -n 2 tutti cat").Succeeds().Prints("1: in\n")
	s.Run("srun -Q --mpi=pmix -N 2 tutti env | grep -c -e ^SLURM_PMIX -e NAMESPACE=slurm").Prints("0\n")
	s.Run("srun -Q --mpi=pmi2 -N 2 tutti %s names", dynamic).Succeeds().PrintsLines("found a-port", "then nothing")
	s.Run("srun -Q --mpi=pmi2 -N 2 tutti %s spawn %[1]s 1 child host n2", dynamic).Succeeds().Shows("^child 0 of 1 app 0 on n2")
	s.Run("srun -Q --mpi=pmi2 -N 2 tutti --oversubscribe=no %s spawn %[1]s 1 child", dynamic).Prints("spawn failed\n").Says("does not fit in the 0 slots left", "--oversubscribe")

	screen := s.Terminal()
	screen.Press("srun -Q -n 1 -c 3 --pty bash --norc -c 'tutti" + size + "; true'; echo status $?\n")
	screen.AwaitOutput("^(?s:.*)(3\\s+){3}status 0", 1)
}

func TestKilledTaskLeavesNoProcess(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	job := s.Start("exec srun -Q -n 2 tutti sh -c 'sleep 1000 & echo $TUTTI_RANK under $PPID; wait'")
	job.AwaitOutput("under", 2)
	Must(t, syscall.Kill(Number(t, job.AwaitOutput(`1 under (\d+)\n`, 1)[0][1]), syscall.SIGKILL))
	job.Wait().Exits(137).Mentions("^tutti: rank 1 on n1 was killed by SIGKILL")
}
