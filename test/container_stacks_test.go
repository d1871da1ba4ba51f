package test

import (
	"fmt"
	"testing"

	"tutti/test/testenv"
)

// withOwnFiles writes the wrapper ./apart. Under it, opt/app is the solver and opt/lib has its MPI. Outside it,
// opt/app is another program.
func withOwnFiles(t *testing.T, l library) *shell {
	needRoot(t)
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1").with(quickInit...)
	decoy := compile(t, testenv.Tool(t, "gcc"), "crash", "crash")
	s.run("mkdir -p opt image/lib && cp %s/%s image/app && cp %[1]s/%[3]s opt/app", binDir, l.build(t, "solver"), decoy).
		succeeds()

	// As in a container runtime, the program is not the wrapper's first child.
	s.write("apart", fmt.Sprintf(`#!/bin/sh
ulimit -c 0
sleep 600 >&- 2>&- &
unshare -m sh -c 'mount --bind image opt && mount --bind %s/lib opt/lib && LD_LIBRARY_PATH=$PWD/opt/lib exec "$@"' - "$@"
exit
`, testenv.Conda(t, string(l))))
	return s
}

func TestACrashIsReadFromItsOwnFiles(t *testing.T) {
	t.Parallel()
	s := withOwnFiles(t, openMPI5)
	s.run("tutti --backtrace -n 2 ./apart $PWD/opt/app crash").exits(139).mentions(crashSite)
	s.run("tutti -n 2 ./apart $PWD/opt/app crash").exits(139).mentions(crashSite)
	s.run("tutti -n 2 ./apart opt/app crash").exits(139).mentions(crashSite)
}

func TestAStackIsReadFromItsOwnFiles(t *testing.T) {
	t.Parallel()
	s := withOwnFiles(t, mpich5)
	for _, flag := range []string{"", "--backtrace"} {
		job := s.start("exec tutti %s -n 2 ./apart opt/app hang", flag)
		job.awaitOutput("ready", 2)
		id := fmt.Sprint(job.cmd.Process.Pid)

		s.awaitAnswer(id, "rank 0: in MPI_Finalize")
		s.awaitAnswer("--stacks "+id, "rank 1: pause ← main at solver.c:24").
			shows(`rank 0: MPI_Finalize ← main at solver.c:26$`)
		job.interrupt().exits(143)
	}
}

func TestARebuiltProgramIsReadAsItRuns(t *testing.T) {
	t.Parallel()
	s, gcc := newShell(t), testenv.Tool(t, "gcc")
	s.run("cp %s/%s app", binDir, mpich4.build(t, "solver")).succeeds()
	job := s.start("exec tutti --backtrace -n 1 ./app hang")
	job.awaitOutput("ready", 1)

	s.run("rm app; cp %s/%s app", binDir, compile(t, gcc, "crash", "crash")).succeeds()
	s.awaitAnswer(fmt.Sprint("--stacks ", job.cmd.Process.Pid), "rank 0: pause ← main at solver.c:24")
	job.interrupt().exits(143)
}

func TestACrashIsFoundWhenTheProgramIsNotInTheRanksDirectory(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1).with(quickInit...)
	s.run("mkdir runs; cp %s/%s sim", binDir, openMPI4.build(t, "solver")).succeeds()
	s.run("ulimit -c 0; tutti -host n1:2 -wdir runs ./sim crash").exits(139).mentions(crashSite)
	s.run("ulimit -c 0; tutti -host n1:2 sh -c 'cd runs; ../sim crash; exit'").exits(139).mentions(crashSite)
}

func TestStacksComeFromARealImage(t *testing.T) {
	t.Parallel()
	s := asUser(t, 1).with(quickInit...).withOwnImage(openMPI5, "solver")
	launch := fmt.Sprintf("ulimit -c 0; exec tutti --libpmix %s/lib/libpmix.so.2 -n 2", testenv.Conda(t, "openmpi5"))
	const solver = " apptainer -s exec own solver"
	s.run(launch + solver + " crash").exits(139).mentions(crashSite)
	s.run(launch + " --backtrace" + solver + " crash").exits(139).mentions(crashSite)

	job := s.start(launch + solver + " hang")
	job.awaitOutput("ready", 2)
	s.awaitAnswer("", "rank 0: in MPI_Finalize")
	s.awaitAnswer("--stacks", "rank 1: pause ← main at solver.c:24").shows(`rank 0: MPI_Finalize ← main at solver.c:26$`)
	job.interrupt().exits(143)
}
