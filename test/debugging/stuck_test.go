package debugging

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// expectStacks runs three ranks until all that follows "stacks:" in their status matches a pattern.
func expectStacks(s *Shell, arguments, pattern string) {
	s.T.Helper()
	job := s.Start("exec tutti --oversubscribe -n 3 " + arguments)
	job.AwaitOutput("ready", 3)
	awaitStatus(s, fmt.Sprint("tutti status --stacks ", job.Cmd.Process.Pid), `\nstacks:\n`+pattern+`\z`)
	job.Interrupt().Exits(143)
}

// forDebiansLibraries gives the suffixes of their compilers' names, since conda's libraries come without Fortran.
func forDebiansLibraries(t *testing.T, test func(t *testing.T, s *Shell, suffix string)) {
	ForLibraries(t, []Library{OpenMPI4, MPICH4}, func(t *testing.T, l Library) {
		suffix := map[Library]string{OpenMPI4: ".openmpi", MPICH4: ".mpich"}[l]
		test(t, NewShell(t, "OMP_NUM_THREADS=4").With(QuickInit...), suffix)
	})
}

func buildStuck(t *testing.T, suffix string) string {
	return Compile(t, testenv.Tool(t, "mpicc"+suffix), "stuck", "stuck"+suffix, "-fopenmp")
}

const reducing = `  ranks 0-1: MPI_Allreduce ← main at stuck.c:\d+\n`

func TestStuckOpenMPWorkersAreFoundAmongIdleOnes(t *testing.T) {
	const stuck = reducing + `  rank 2: (\w+ ← )?main at stuck.c:\d+\nother threads:\n` +
		`  rank 2: 1 thread in pause ← blocked_worker at stuck.c:\d+\n +← main._omp_fn.0 .*\n` +
		`  rank 2: 1 thread in spinning_worker at stuck.c:\d+\n +← main._omp_fn.0 .*\n`
	forDebiansLibraries(t, func(t *testing.T, s *Shell, suffix string) {
		runtime := map[string]string{
			".openmpi": "-x OMP_NUM_THREADS=200",
			".mpich":   "-x LD_PRELOAD=" + testenv.Conda(t, "torch") + "/lib/libomp.so", // LLVM's
		}[suffix]
		expectStacks(s, runtime+" "+buildStuck(t, suffix)+" workers", stuck)
	})
}

func TestARankInAnotherCollectiveIsPointedOut(t *testing.T) {
	const mismatch = `(?s:.*)\nrank 2 on \S+ is in MPI_Bcast, and the other 2 in MPI_Allreduce: a mismatch, if .*\n`
	forDebiansLibraries(t, func(t *testing.T, s *Shell, suffix string) {
		expectStacks(s, buildStuck(t, suffix)+" broadcast", mismatch)
		expectStacks(s, Compile(t, testenv.Tool(t, "mpif90"+suffix), "mismatch.f90", "mismatch"+suffix), mismatch)
		expectStacks(s, buildStuck(t, suffix)+" receive", reducing+`  rank 2: MPI_Recv ← main at stuck.c:\d+\n`)
	})
}
