package test

import (
	"testing"

	"tutti/internal/testenv"
)

var pmiLibraries = []library{mpich4, mpich5, mvapich, intelMPI}

const closingWrapper = `python3 -c 'import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)'`

func TestAWrapperThatClosesDescriptors(t *testing.T) {
	forLibraries(t, pmiLibraries, func(t *testing.T, l library) {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		s.write("wrap.py", "import subprocess, sys\nsys.exit(subprocess.run(sys.argv[1:]).returncode)\n")
		wrapped := "-n 2 " + testenv.Conda(t, "mpich5") + "/bin/python wrap.py "

		s.run("tutti -pmi-port %s%s hello", wrapped, l.program(t)).succeeds().printsLines(hellos(2)...)
		s.run("tutti -pmi-port %s%s abort", wrapped, l.build(t, "solver")).exits(3).mentions("called MPI_Abort with code 3")
		s.run("tutti %s%s hello", wrapped, l.program(t)).mentions("^tutti: add -pmi-port")
	})
}

func TestOnlyTheUserCanConnectToThePMIPort(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t)
	s.write("ask", `#!/bin/bash
exec 3<>/dev/tcp/${PMI_PORT/://}
echo cmd=initack pmiid=$PMI_ID >&3
read -r answer <&3 2>/dev/null; echo "$1: $answer"
`)
	s.run("tutti -pmi-port -n 1 sh -c '%s./ask stranger 2>/dev/null; ./ask user'", asNobody).succeeds().
		prints("stranger: \nuser: cmd=initack\n")
}

func TestMPIProgramsRunInTurn(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		newShell(t, "TUTTI_OVERSUBSCRIBE=1").run("tutti -n 2 sh -c '%s hello && %[1]s hello'", l.program(t)).
			succeeds().printsLines(append(hellos(2), hellos(2)...)...)
	})
}

func TestWhatUsesNoMPIStaysSilent(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run("tutti -n 2 env -i sleep 0.3").succeeds()
	// It has the library, and never calls it.
	s.run("tutti -n 2 env -i LD_PRELOAD=%s/lib/libmpi.so sleep 0.3", testenv.Conda(t, "mpich5")).succeeds()
	s.run("tutti -n 2 printenv RANK MASTER_ADDR PMI_PORT").exits(1).prints("")
}

func TestAFrameworksRanksAreToldWhereToMeet(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.run("tutti --framework torch -host n2:2,n1:1 sh -c 'echo $RANK $WORLD_SIZE $LOCAL_RANK $GROUP_RANK $(getent hosts $MASTER_ADDR)' | cut -d' ' -f1-4,6").
		succeeds().printsLines("0 3 0 0 n2", "1 3 1 0 n2", "2 3 0 1 n2")
	s.run("tutti --framework torch -n 2 printenv MASTER_PORT | sort -u").succeeds().shows(`\A[1-9]\d{3,}\n\z`)
	s.run("MASTER_PORT=29500 tutti --framework torch -n 1 printenv MASTER_PORT").succeeds().prints("29500\n")
}

func TestLocalRankPicksARanksOwnGPU(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i := range 2 { // the first is near the second package
		r.driveNVIDIA(r.plug(1-i, 0x10+i, "0302", "10de:20b0"), i)
	}
	own := r.run("tutti --gpus-per-rank 1 -n 2 sh -c 'echo $TUTTI_RANK $CUDA_VISIBLE_DEVICES' | sort").succeeds()
	const picks = `sh -c 'echo $RANK $(echo $CUDA_VISIBLE_DEVICES | cut -d, -f$((LOCAL_RANK + 1)))' | sort`
	r.run("tutti --framework torch --gpus-per-rank 1 -n 2 " + picks).succeeds().prints(own.stdout)
}

func TestThePMIPortServesSrunsTasks(t *testing.T) {
	t.Parallel()
	newCluster(t, 2).run("srun -Q --mpi=pmi2 -N2 tutti -pmi-port %s %s hello", closingWrapper, mpich5.program(t)).
		succeeds().printsLines(hellos(2)...)
}
