package containers

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// withOwnFiles writes the wrapper ./apart. Under it, opt/app is the solver and opt/lib has its MPI. Outside it,
// opt/app is another program.
func withOwnFiles(t *testing.T, l Library) *Shell {
	NeedRoot(t)
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
	decoy := Compile(t, testenv.Tool(t, "gcc"), "crash", "crash")
	s.Run("mkdir -p opt image/lib && cp %s/%s image/app && cp %[1]s/%[3]s opt/app", BinDir, l.Build(t, "solver"), decoy).
		Succeeds()

	// As in a container runtime, the program is not the wrapper's first child.
	s.Write("apart", fmt.Sprintf(`#!/bin/sh
ulimit -c 0
sleep 600 >&- 2>&- &
unshare -m sh -c 'mount --bind image opt && mount --bind %s/lib opt/lib && LD_LIBRARY_PATH=$PWD/opt/lib exec "$@"' - "$@"
exit
`, testenv.Conda(t, string(l))))
	return s
}

func TestACrashIsReadFromItsOwnFiles(t *testing.T) {
	t.Parallel()
	s := withOwnFiles(t, OpenMPI5)
	s.Run("tutti --backtrace -n 2 ./apart $PWD/opt/app crash").Exits(139).Mentions(CrashSite)
	s.Run("tutti -n 2 ./apart $PWD/opt/app crash").Exits(139).Mentions(CrashSite)
	s.Run("tutti -n 2 ./apart opt/app crash").Exits(139).Mentions(CrashSite)
}

func TestAStackIsReadFromItsOwnFiles(t *testing.T) {
	t.Parallel()
	s := withOwnFiles(t, MPICH5)
	for _, flag := range []string{"", "--backtrace"} {
		job := s.Start("exec tutti %s -n 2 ./apart opt/app hang", flag)
		job.AwaitOutput("ready", 2)
		id := fmt.Sprint(job.Cmd.Process.Pid)

		s.AwaitAnswer(id, "rank 0: in MPI_Finalize")
		s.AwaitAnswer("--stacks "+id, "rank 1: pause ← main at solver.c:24").
			Shows(`rank 0: MPI_Finalize ← main at solver.c:26$`)
		job.Interrupt().Exits(143)
	}
}

func TestARebuiltProgramIsReadAsItRuns(t *testing.T) {
	t.Parallel()
	s, gcc := NewShell(t), testenv.Tool(t, "gcc")
	s.Run("cp %s/%s app", BinDir, MPICH4.Build(t, "solver")).Succeeds()
	job := s.Start("exec tutti --backtrace -n 1 ./app hang")
	job.AwaitOutput("ready", 1)

	s.Run("rm app; cp %s/%s app", BinDir, Compile(t, gcc, "crash", "crash")).Succeeds()
	s.AwaitAnswer(fmt.Sprint("--stacks ", job.Cmd.Process.Pid), "rank 0: pause ← main at solver.c:24")
	job.Interrupt().Exits(143)
}

func TestACrashIsFoundWhenTheProgramIsNotInTheRanksDirectory(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1).With(QuickInit...)
	s.Run("mkdir runs; cp %s/%s sim", BinDir, OpenMPI4.Build(t, "solver")).Succeeds()
	s.Run("ulimit -c 0; tutti -host n1:2 -wdir runs ./sim crash").Exits(139).Mentions(CrashSite)
	s.Run("ulimit -c 0; tutti -host n1:2 sh -c 'cd runs; ../sim crash; exit'").Exits(139).Mentions(CrashSite)
}

func TestStacksComeFromARealImage(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1).With(QuickInit...).WithOwnImage(OpenMPI5, "solver")
	launch := fmt.Sprintf("ulimit -c 0; exec tutti --libpmix %s/lib/libpmix.so.2 -n 2", testenv.Conda(t, "openmpi5"))
	const solver = " apptainer -s exec own solver"
	s.Run(launch + solver + " crash").Exits(139).Mentions(CrashSite)
	s.Run(launch + " --backtrace" + solver + " crash").Exits(139).Mentions(CrashSite)

	job := s.Start(launch + solver + " hang")
	job.AwaitOutput("ready", 2)
	s.AwaitAnswer("", "rank 0: in MPI_Finalize")
	s.AwaitAnswer("--stacks", "rank 1: pause ← main at solver.c:24").Shows(`rank 0: MPI_Finalize ← main at solver.c:26$`)
	job.Interrupt().Exits(143)
}
