package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"tutti/test/testenv"
)

// awaitAnswer asks until the answer has a text, since a rank says nothing as it enters a call.
func (s *shell) awaitAnswer(arguments, text string) (answer result) {
	s.t.Helper()
	await(s.t, text, func() bool {
		answer = s.run("tutti status " + arguments)
		return strings.Contains(answer.stdout, text)
	})
	return answer
}

func (r *running) interrupt() result {
	r.t.Helper()
	r.signal(syscall.SIGTERM)
	return r.wait()
}

func TestStatesAndLinesAreRightForEveryLibrary(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		job := s.start("exec tutti -n 2 %s hang", l.build(t, "solver"))
		job.awaitOutput("ready", 2)
		id := fmt.Sprint(job.cmd.Process.Pid)

		s.awaitAnswer(id, "rank 0: in MPI_Finalize").shows(`^job \d+: solver\S+ hang on `).shows("^  rank 1: running$")
		s.run("tutti status --stacks " + id).shows(`rank 0: MPI_Finalize ← main at solver.c:26$`).
			shows(`rank 1: pause ← main at solver.c:24$`)
		job.interrupt().exits(143)
	})
}

func TestStacksComeFromGdbOrFromTheTracer(t *testing.T) {
	t.Parallel()
	s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), binDir+"/"+mpich5.build(t, "solver")
	s.run("mkdir none only; ln -s %s only/", testenv.Tool(t, "gdb")).succeeds()
	for flags, want := range map[string]string{
		"-x PATH=$PWD/only":             "rank 1: pause ← main at solver.c:24",
		"-x PATH=$PWD/none --backtrace": "rank 1: pause ← main at solver.c:24",
		"-x PATH=$PWD/none":             "ranks 0-1: no stack: install eu-stack",
	} {
		job := s.start("exec tutti %s -n 2 %s hang", flags, program)
		job.awaitOutput("ready", 2)
		s.awaitAnswer(fmt.Sprint("--stacks ", job.cmd.Process.Pid), want)
		job.interrupt().exits(143)
	}
}

func TestAnIsolatedPythonRankThatRaisedIsPointedOut(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.write("s.py", `from mpi4py import MPI
def solve():
    print("ready")
    assert MPI.COMM_WORLD.rank == 0
    MPI.COMM_WORLD.Barrier()
solve()
`)
	const launch = "PATH=$PATH:%s/bin exec tutti -n 2 %s/bin/python -E -u s.py" // With -E, tutti cannot end it.
	job := s.start(launch, testenv.Conda(t, "pyspy"), testenv.Conda(t, "openmpi5"))
	job.awaitOutput("ready", 2)
	id := fmt.Sprint(job.cmd.Process.Pid)
	s.awaitAnswer(id, "rank 1: in MPI_Finalize").shows("python -m mpi4py")
	s.awaitAnswer("--stacks "+id, "rank 0: MPI_Barrier ← solve at s.py:5 ← <module> at s.py:6")
	job.interrupt().exits(143)
}

func TestStatusOfASlurmJobFromAnyNode(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3).with(quickInit...)
	s.write("job", "#!/bin/sh\nexec tutti -ppn 1 "+mpich5.build(t, "solver")+" hang\n")
	id := strings.TrimSpace(s.run("sbatch --parsable -w n[1-2] -N 2 -o out job").stdout)
	await(t, "both ranks", func() bool { return s.run("grep -c ready out").stdout == "2\n" })

	s.run("tutti status").succeeds().prints("you have no running jobs on this machine\n")
	s.awaitAnswer("--stacks "+id, "rank 1: pause ← main at solver.c:24").shows(`^job ` + id + `: .*\(Slurm job ` + id + `, pid \d+ on n1\)$`)
	for node, arguments := range map[string]string{"head": id, "n1": "", "n2": "", "n3": id} {
		answer := s.on(node).run("tutti status --json " + arguments).succeeds()
		var report struct {
			Jobs []struct {
				Ranks []struct {
					Rank, PID   int
					Host, State string
				}
			}
		}
		must(t, json.Unmarshal([]byte(answer.stdout), &report))
		if len(report.Jobs) != 1 || len(report.Jobs[0].Ranks) != 2 {
			t.Fatalf("on %s: %v", node, answer)
		}
		last := report.Jobs[0].Ranks[1]
		answer.check(last.Rank == 1 && last.Host == "n2" && last.State == "running", "rank 1 to run on n2")
		s.run("cat /proc/%d/comm", last.PID).shows("^solver")
	}

	s.run("scancel " + id).succeeds()
	s.awaitIdleNodes()
	s.run("tutti status 99999999").exits(125).says("neither a tutti of yours .* nor a job that Slurm knows", "squeue")
	s.run("tutti status --json").succeeds().prints(`{"jobs":[]}` + "\n")
	s.awaitNothingLeft()
}

func TestAJobThatWritesNothingIsEnded(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("tutti --idle-timeout 0.5 -n 1 sleep 9999").exits(124).says("wrote nothing for 500ms", "stopped 1 rank").
		mentions(`^stacks:\n  rank 0: .*sleep`)

	// Each writes all the time, for longer than the limit.
	s.run("tutti --idle-timeout 3 -n 1 sh -c 'for i in $(seq 40); do echo; sleep .1; done'").succeeds()
	const quiet = " -n 1 sh -c 'for i in $(seq 40); do echo >>log; sleep .1; done'"
	s.run("tutti --idle-timeout 3 --watch log" + quiet).succeeds()
	s.run("tutti --idle-timeout 0.5 --watch other" + quiet).exits(124)
	s.run("tutti --idle-timeout 2 -n 1 head -c 30M /dev/zero | { sleep 3; wc -c; }").succeeds().prints("31457280\n")
}
