package test

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// open-mpi/ompi#8299
func TestSrunTasksGetTheirLocality(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI5}, func(t *testing.T, l library) {
		s := newCluster(t, 1, "TESTCLUSTER_AFFINITY=1").with(quickInit...)
		s.run("srun -Q -N1 -n2 --cpu-bind=cores tutti %s split", l.program(t)).succeeds().shows(`^rank 1 node 2 package 2 numa 2 l3 \d core 1$`)
		s.run("srun -Q -N1 -n2 --cpu-bind=map_cpu:1,0 tutti "+showCPUs).succeeds().printsLines("0 1", "1 0")
		s.run("PMIX_MCA_psec=native srun -Q -N1 -n2 --cpu-bind=cores --mpi=pmix %s split", l.program(t)).exits(0).shows("^rank 1 node 2 package 1 numa 1 ") // the control
		s.on("n1").run("rm -rf /run/tmp/* /dev/shm/*")
	})
}

func TestSrunTasksAreOneJob(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		s := newCluster(t, 3).with(quickInit...)
		for _, pmi := range []string{"pmi2", "pmix"} {
			for layout, sizes := range map[string][]int{"-n6 -m block --ntasks-per-node=2": {2, 2, 2, 2, 2, 2}, "-n6 -m cyclic --ntasks-per-node=2": {2, 2, 2, 2, 2, 2}, "-n5 -m cyclic": {3, 1, 1, 3, 3}} {
				s.awaitIdleNodes()
				r := s.run("srun -Q --mpi=%s -N3 %s tutti %s split", pmi, layout, l.program(t)).succeeds()
				for rank, size := range sizes {
					r.shows(fmt.Sprintf("^rank %d node %d ", rank, size))
				}
			}
		}
	})
}

func TestSrunFaults(t *testing.T) {
	t.Parallel()
	s, program := newCluster(t, 2).with(quickInit...), openMPI4.program(t)
	const srun = "srun -Q --mpi=pmi2 -N2 --ntasks-per-node=2 "
	s.run(srun+"tutti %s fail segv", program).exits(139).says("^rank 3 on n2 was killed by SIGSEGV", "^stopped the other 3 ranks$")
	s.run(srun+"tutti %s fail abort 42", mpich5.program(t)).exits(42).says("^rank 3 on n2 called MPI_Abort with code 42", "stopped")
	s.run(srun + "tutti ./missing").exits(127).says("cannot find ./missing")
	s.run("salloc -Q -N2 -n8 sh -c 'for i in 1 2; do "+srun+"--overlap -n4 tutti %s hello & done; wait'", program).succeeds().printsLines(append(hellos(4), hellos(4)...)...)
	s.awaitNothingLeft()

	job := s.start("exec "+srun+"tutti %s idle", program)
	job.awaitOutput("ready", 4)
	firstOnN2 := number(t, job.awaitOutput(`ready 2 pid \d+ agent (\d+)`, 1)[0][1])
	must(t, syscall.Kill(agentBelow(t, firstOnN2), syscall.SIGKILL))
	job.wait().exits(125).says("^lost n2", "stopped")
	s.awaitNothingLeft()

	job = s.start("exec "+srun+"tutti %s idle", program)
	job.awaitOutput("ready", 4)
	s.run("scancel $(squeue -h -t running -o %i)").succeeds()
	r := job.wait()
	r.check(r.status != 0, "a failure")
	s.awaitNothingLeft()

	for task, want := range map[int]string{
		3: "^task 3 on n2 did not start tutti within 3s", 2: "^the first task on n2 did not start tutti",
	} {
		s.run(srun+`sh -c '[ $SLURM_PROCID != %d ] || exec sleep 1000; exec tutti --node-timeout 3 true'`, task).
			mentions("^tutti: " + want[1:])
	}
}

func TestTaskZeroNeverStartsTutti(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	const tasks = ` sh -c '[ $SLURM_PROCID = 0 ] || exec tutti --node-timeout 2 true'`
	for _, flags := range []string{
		"-N1 -n3", "--mpi=pmi2 -N2 --ntasks-per-node=2", "--mpi=pmix -N2 -n4 -m cyclic --ntasks-per-node=2",
	} {
		r := s.run("srun -Q " + flags + tasks).exits(125).mentions(`^tutti: task 0 (on n1 )?did not start tutti within 2s`)
		r.check(!strings.Contains(r.stderr, "task 2 on"), "no blame for a task that did start")
	}
}

func TestFilesOfAKilledStepGoWithTheNextLaunch(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(quickInit...)
	for _, next := range []string{"env true", openMPI4.program(t) + " hello"} {
		job := s.start("exec srun -Q --mpi=pmi2 -N2 --ntasks-per-node=2 tutti %s idle", mpich5.program(t))
		job.awaitOutput("ready", 4)
		job.signal(syscall.SIGTERM)
		job.wait()
		s.run("tutti -host n1,n2 " + next).succeeds()
		s.awaitNothingLeft()
	}
}

// agentBelow returns the agent that a task has started, through its keeper.
func agentBelow(t *testing.T, task int) int {
	out, err := exec.Command("sh", "-c", fmt.Sprintf("ps -o pid= --ppid $(ps -o pid=,comm= --ppid %d | awk '$2 == \"tutti\" { print $1 }')", task)).Output()
	must(t, err)
	return number(t, string(out))
}

func TestSrunForms(t *testing.T) { forReleases(t, srunForms) }

func srunForms(t *testing.T, release string) {
	s, dynamic := newCluster(t, 2, release).with(quickInit...), openMPI4.build(t, "dynamic")
	s.run("srun -Q -n 4 tutti -n 4 ./app").exits(125).says("^srun started 4 copies of tutti", "`srun -n 4 tutti ./app`, or `tutti -n 4 ./app` without srun")
	s.run("srun -Q -N 2 --mpi=none tutti true").exits(125).says("need Slurm's PMI", "--mpi=pmi2")
	const size = " printenv TUTTI_SIZE"
	s.run("srun -Q -n 1 -c 4 tutti" + size).succeeds().prints("1\n")
	s.run("srun -Q -n 1 -c 4 tutti -n 4" + size).succeeds().prints("4\n4\n4\n4\n")
	s.run("srun -Q -n 2 tutti tutti -n 1" + size).succeeds().prints("1\n1\n")
	s.run("echo in | srun -Q -l -i 1 -N 1 -n 2 tutti cat").succeeds().prints("1: in\n")
	s.run("srun -Q --mpi=pmix -N 2 tutti env | grep -c -e ^SLURM_PMIX -e NAMESPACE=slurm").prints("0\n")
	s.run("srun -Q --mpi=pmi2 -N 2 tutti %s names", dynamic).succeeds().printsLines("found a-port", "then nothing")
	s.run("srun -Q --mpi=pmi2 -N 2 tutti %s spawn %[1]s 1 child host n2", dynamic).succeeds().shows("^child 0 of 1 app 0 on n2")
	s.run("srun -Q --mpi=pmi2 -N 2 tutti --oversubscribe=no %s spawn %[1]s 1 child", dynamic).prints("spawn failed\n").says("does not fit in the 0 slots left", "--oversubscribe")

	screen := s.terminal()
	screen.press("srun -Q -n 1 -c 3 --pty bash --norc -c 'tutti" + size + "; true'; echo status $?\n")
	screen.awaitOutput("^(?s:.*)(3\\s+){3}status 0", 1)
}

func TestKilledTaskLeavesNoProcess(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1)
	job := s.start("exec srun -Q -n 2 tutti sh -c 'sleep 1000 & echo $TUTTI_RANK under $PPID; wait'")
	job.awaitOutput("under", 2)
	must(t, syscall.Kill(number(t, job.awaitOutput(`1 under (\d+)\n`, 1)[0][1]), syscall.SIGKILL))
	job.wait().exits(137).mentions("^tutti: rank 1 on n1 was killed by SIGKILL")
}
