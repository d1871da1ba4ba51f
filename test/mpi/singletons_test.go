package mpi

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// cleanEnv keeps only what the harness needs to find a test's processes and files.
const cleanEnv = `env -i PATH=$PATH HOME=$HOME TMPDIR=$PWD TEST_MARK=$TEST_MARK`

func findsSingletons(r Result, reason string) {
	r.T.Helper()
	r.Exits(125).Mentions(`^tutti: rank \d on \S+ ran as an MPI job of its own \(.*\): ` + reason)
}

func TestRanksThatEachRunAloneFailTheJob(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), BinDir+"/"+l.Build(t, "solver")
		findsSingletons(s.Run("tutti -q -n 2 %s %s fine", cleanEnv, program), `solver\S* uses .* and has no PMI`)
		s.Run("tutti -n 2 sh -c 'sleep 0.2; %s fine'", program).Succeeds()
	})
}

func TestWhichProgramsMayRunAlone(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), BinDir+"/"+MPICH5.Build(t, "solver")
	alone := fmt.Sprintf("%s %s", cleanEnv, program)

	s.Run("tutti -n 1 %s fine", alone).Succeeds()
	s.Run("tutti -n 2 --allow-singletons %s fine", alone).Succeeds()
	s.Run("tutti -n 2 sh -c '[ $TUTTI_RANK = 1 ] || %s fine; exec %s fine'", alone, program).Succeeds()
	s.Run("tutti -n 2 sh -c 'tutti -n 2 %s fine; :'", program).Succeeds()

	findsSingletons(s.Run("tutti -n 2 sh -c '%s hang; :'", alone), "solver")
	findsSingletons(s.Run("tutti -n 2 sh -c 'setsid -f %s hang; sleep 1000'", alone), "solver")
}

func TestAStaticallyLinkedMPIThatRunsAloneFailsTheJob(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	program := BinDir + "/" + StaticMPICH(t, "heir")
	s.Run("! ldd %s | grep libmpi && strip -o stripped %[1]s", program).Succeeds()

	const gone = " 99999999 0" // No process has that pid.
	for _, file := range []string{program, "./stripped"} {
		findsSingletons(s.Run("tutti -n 2 %s %s"+gone, cleanEnv, file), `\S+ uses a statically linked MPI and has no PMI`)
		s.Run("tutti -n 2 %s %s", cleanEnv, file).Succeeds()
	}
	s.Run("tutti -n 2 sh -c '%s $$ 0 &'", program).Succeeds().Prints("done\ndone\n")
}

func TestAProgramIsJudgedByWhatItDoes(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"mpich5", "openmpi5"} {
		s, python := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), testenv.Conda(t, prefix)+"/bin/python"
		s.Write("farm.py", `import subprocess, sys
from mpi4py import MPI
subprocess.run("`+cleanEnv+` %s -c 'from mpi4py import MPI'" % sys.executable, shell=True, check=True)`)
		s.Write("unused.py", `import mpi4py, threading, time
mpi4py.rc.initialize = False
from mpi4py import MPI
MPI.Is_initialized(), MPI.Get_library_version()
threading.Thread(target=time.sleep, args=(0.3,)).start()`)
		// What /proc shows of this program's variables is complete.
		s.Write("forgetful.py", `import os
for name in [name for name in os.environ if name.startswith(("PMI", "OMPI"))]: del os.environ[name]
os.environ["TMPDIR"] = os.getcwd()
from mpi4py import MPI`)

		s.Run("tutti -n 2 %s farm.py", python).Succeeds()
		s.Run("tutti -n 2 %s %s unused.py", cleanEnv, python).Succeeds()
		findsSingletons(s.Run("tutti -n 2 %s forgetful.py", python), "python called MPI_Init of .*, which never contacted tutti")
	}
}

// Neither Cray's library nor a Docker daemon is at hand, so a library and a program of those names stand in.
func TestWhatCannotJoinIsFoundBehindAWrapper(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("nap.c", "#include <unistd.h>\nint main(void) { return usleep(500000); }")
	s.Run(`cc -o docker nap.c; for l in libmpi_gnu_123 libother; do
		cc -shared -o $l.so.12 -x c /dev/null; cc -o app.$l nap.c -Wl,--no-as-needed $PWD/$l.so.12; done`).Succeeds()

	s.Run("tutti -n 2 sh -c './app.libmpi_gnu_123; :'").Exits(125).
		Mentions(`cannot join its job \(.*\): app\S* uses Cray MPICH`)
	s.Run("tutti -n 2 sh -c './app.libother; :'").Succeeds()
	findsSingletons(s.Run("d=./docker tutti -n 2 sh -c '$d run image app; :'"), "its `docker run` passed on no variable")
	s.Run("d=./docker tutti -n 2 sh -c '$d run --env-file list image app; :'").Succeeds()
}

// No static Open MPI is at hand, so a program with its variable and its message stands in.
func TestAStandInForAStaticOpenMPIIsFoundOnceItHasBegun(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("app.c", `#include <unistd.h>
volatile int ompi_mpi_state;
const char *message = "ompi_mpi_init: failed";
int main(int argc, char **argv) { ompi_mpi_state = argc - 1; return argc > 1 ? pause() : usleep(200000); }`)
	s.Run("cc -no-pie -o app app.c").Succeeds()

	findsSingletons(s.Run("tutti -n 2 %s ./app begin", cleanEnv), "app uses a statically linked MPI and has no PMIX_")
	s.Run("tutti -n 2 %s ./app", cleanEnv).Succeeds()
}

// Intel MPI stands in for an MPICH that is built on libpmix, as Ubuntu 24.04's is.
func TestARelativeOfMPICHThatSpeaksPMIxNeedsNoPMIVariable(t *testing.T) {
	t.Parallel()
	s, libpmix := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), testenv.Conda(t, "openmpi5")+"/lib/libpmix.so.2"
	s.Run("tutti --libpmix %s -n 3 env -u PMI_PORT I_MPI_PMI=pmix I_MPI_PMI_LIBRARY=%[1]s %s hello",
		libpmix, IntelMPI.Program(t)).Succeeds().PrintsLines(Hellos(3)...)
}
