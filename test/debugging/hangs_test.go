package debugging

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestStatesAndLinesAreRightForEveryLibrary(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
		job := s.Start("exec tutti -n 2 %s hang", l.Build(t, "solver"))
		job.AwaitOutput("ready", 2)
		id := fmt.Sprint(job.Cmd.Process.Pid)

		s.AwaitAnswer(id, "rank 0: in MPI_Finalize").Shows(`^job \d+: solver\S+ hang on `).Shows("^  rank 1: running$")
		s.Run("tutti status --stacks " + id).Shows(`rank 0: MPI_Finalize ← main at solver.c:26$`).
			Shows(`rank 1: pause ← main at solver.c:24$`)
		job.Interrupt().Exits(143)
	})
}

func TestStacksNeedNoDebugger(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), BinDir+"/"+MPICH5.Build(t, "solver")
	for _, flags := range []string{"", "--backtrace"} {
		job := s.Start("exec tutti -x PATH=/nowhere %s -n 2 %s hang", flags, program)
		job.AwaitOutput("ready", 2)
		// Nothing follows, since the library's own threads are left out.
		ask := fmt.Sprint("tutti status --stacks ", job.Cmd.Process.Pid)
		awaitStatus(s, ask, `rank 1: pause ← main at solver.c:24\n\z`)
		job.Interrupt().Exits(143)
	}
}

func TestAnOrdinaryUserSeesTheThreadsOfAWrappedRank(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1)
	program := BinDir + "/" + Compile(t, testenv.Tool(t, "gcc"), "threads", "threads", "-g", "-pthread")
	const others = `^other threads:\n  rank 0: 1 thread in .*spin at threads.c:\d+\n` +
		`  rank 0: 2 threads in pause ← rest at threads.c:\d+\n\z`
	for _, flags := range []string{"", "--backtrace"} {
		job := s.Start("exec tutti -x PATH=/nowhere %s -n 1 /bin/sh -c '%s join; exit'", flags, program)
		job.AwaitOutput("ready", 1)
		awaitStatus(s, "tutti status --stacks", "(?m)"+others)
		awaitStatus(s, "tutti status --stacks --json", `"main at threads.c:\d+"\],"other_threads":\[\{"count":1,`)
		job.Interrupt().Exits(143)
	}
}

func TestAnIsolatedPythonRankThatRaisedIsPointedOut(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("s.py", `from mpi4py import MPI
def solve():
    print("ready")
    assert MPI.COMM_WORLD.rank == 0
    MPI.COMM_WORLD.Barrier()
solve()
`)
	const launch = "PATH=$PATH:%s/bin exec tutti -n 2 %s/bin/python -E -u s.py" // With -E, tutti cannot end it.
	job := s.Start(launch, testenv.Conda(t, "pyspy"), testenv.Conda(t, "openmpi5"))
	job.AwaitOutput("ready", 2)
	id := fmt.Sprint(job.Cmd.Process.Pid)
	s.AwaitAnswer(id, "rank 1: in MPI_Finalize").Shows("python -m mpi4py")
	s.AwaitAnswer("--stacks "+id, "rank 0: MPI_Barrier ← solve at s.py:5 ← <module> at s.py:6")
	job.Interrupt().Exits(143)
}

func TestATrainingsStatusPointsToPySpyAndNotToMPI(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const launch = `exec tutti --framework torch -n 1 %s/bin/python -uc 'import time; print("ready"); time.sleep(999)'`
	job := s.Start(launch, testenv.Conda(t, "openmpi5"))
	job.AwaitOutput("ready", 1)
	s.AwaitAnswer(fmt.Sprint("--stacks ", job.Cmd.Process.Pid), "put py-spy on the ranks' PATH").Shows("rank 0: running$")
	job.Interrupt()
}

func TestStatusOfASlurmJobFromAnyNode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3).With(QuickInit...)
	s.Write("job", "#!/bin/sh\nexec tutti -ppn 1 "+MPICH5.Build(t, "solver")+" hang\n")
	id := strings.TrimSpace(s.Run("sbatch --parsable -w n[1-2] -N 2 -o out job").Stdout)
	Await(t, "both ranks", func() bool { return s.Run("grep -c ready out").Stdout == "2\n" })

	s.Run("tutti status").Succeeds().Prints("you have no running jobs on this machine\n")
	s.AwaitAnswer("--stacks "+id, "rank 1 on n2: pause ← main at solver.c:24").Shows(`^job ` + id + `: .*\(Slurm job ` + id + `, pid \d+ on n1\)$`)
	for node, arguments := range map[string]string{"head": id, "n1": "", "n2": "", "n3": id} {
		answer := s.On(node).Run("tutti status --json " + arguments).Succeeds()
		var report struct {
			Jobs []struct {
				Ranks []struct {
					Rank, PID   int
					Host, State string
				}
			}
		}
		Must(t, json.Unmarshal([]byte(answer.Stdout), &report))
		if len(report.Jobs) != 1 || len(report.Jobs[0].Ranks) != 2 {
			t.Fatalf("on %s: %v", node, answer)
		}
		last := report.Jobs[0].Ranks[1]
		answer.Check(last.Rank == 1 && last.Host == "n2" && last.State == "running", "rank 1 to run on n2")
		s.Run("cat /proc/%d/comm", last.PID).Shows("^solver")
	}

	s.Run("scancel " + id).Succeeds()
	s.AwaitIdleNodes()
	s.Run("tutti status 99999999").Exits(125).Says("neither a tutti of yours .* nor a job that Slurm knows", "squeue")
	s.Run("tutti status --json").Succeeds().Prints(`{"jobs":[]}` + "\n")
	s.AwaitNothingLeft()
}

func TestAJobThatWritesNothingIsEnded(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("tutti --idle-timeout 0.5 -n 1 sleep 9999").Exits(124).Says("wrote nothing for 500ms", "stopped 1 rank").
		Mentions(`^stacks:\n  rank 0: .*sleep`)

	// Each writes all the time, for longer than the limit.
	s.Run("tutti --idle-timeout 3 -n 1 sh -c 'for i in $(seq 40); do echo; sleep .1; done'").Succeeds()
	const quiet = " -n 1 sh -c 'for i in $(seq 40); do echo >>log; sleep .1; done'"
	s.Run("tutti --idle-timeout 3 --watch log" + quiet).Succeeds()
	s.Run("tutti --idle-timeout 0.5 --watch other" + quiet).Exits(124)
	s.Run("tutti --idle-timeout 2 -n 1 head -c 30M /dev/zero | { sleep 3; wc -c; }").Succeeds().Prints("31457280\n")
}
