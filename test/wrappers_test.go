package test

import (
	"testing"

	"tutti/test/testenv"
)

var pmiLibraries = []library{mpich4, mpich5, mvapich, intelMPI}

const closingWrapper = `python3 -c 'import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)'`

func TestAWrapperThatClosesDescriptors(t *testing.T) {
	forLibraries(t, pmiLibraries, func(t *testing.T, l library) {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		s.write("wrap.py", "import subprocess, sys\nsys.exit(subprocess.run(sys.argv[1:]).returncode)\n")
		wrapped := "-n 2 " + testenv.Conda(t, "mpich5") + "/bin/python wrap.py "

		s.run("tutti %s%s hello", wrapped, l.program(t)).succeeds().printsLines(hellos(2)...)
		s.run("tutti %s%s abort", wrapped, l.build(t, "solver")).exits(3).mentions("called MPI_Abort with code 3")
		s.run("tutti --pmi-fd %s%s hello", wrapped, l.program(t)).mentions("^tutti: leave out --pmi-fd")
	})
}

func TestOnlyTheUserAndTheRankCanConnectToThePMIPort(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t)
	s.write("ask", `#!/bin/bash
exec 3<>/dev/tcp/${PMI_PORT/://}
echo cmd=initack pmiid=0 >&3
read -r answer <&3 2>/dev/null; echo "answer: $answer"
`)

	job := s.start("tutti -n 1 sh -c 'echo $PMI_PORT; read go; %s./ask'", asNobody)
	there := s.with("PMI_PORT=" + job.awaitOutput(`^\S+`, 1)[0][0])
	there.run("%s./ask 2>/dev/null", asNobody).prints("answer: \n")
	there.run("./ask").prints("answer: cmd=initack\n")

	job.press("\n")
	job.wait().succeeds().shows("^answer: cmd=initack$")
}

func TestAWrapperWithANetworkOfItsOwnIsToldTheFlag(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t)
	s.write("apart", "#!/bin/sh\nexec unshare --net sh -c 'ip link set lo up; exec \"$@\"' - \"$@\"\n")

	for _, l := range []library{mpich4, mpich5} {
		s.run("tutti -n 1 ./apart %s hello", l.program(t)).mentions("^tutti: add --pmi-fd")
		s.run("tutti --pmi-fd -n 1 ./apart %s hello", l.program(t)).succeeds().printsLines(hellos(1)...)
	}
}

// Under Hydra such a child fails on its closed descriptor. On a port it could wait for ever.
func TestARanksChildCannotTakeItsPlace(t *testing.T) {
	t.Parallel()
	s := withMPI4py(t, mpich5)
	s.run(`tutti -n 2 python app.py 'import subprocess
print(subprocess.call(["%s", "hello"], stderr=subprocess.DEVNULL) != 0); world.Barrier()'`, mpich5.program(t)).
		exits(0).prints("True\nTrue\n")
}

func TestTheNextProgramJoinsThoughAChildOfTheLastHoldsItsConnection(t *testing.T) {
	t.Parallel()
	s := withMPI4py(t, mpich5)
	s.write("steps", `#!/bin/sh
python app.py 'import os; os.system("while [ ! -e done ]; do sleep .05; done &")'
"$@"; touch done
`)
	s.run("tutti -n 1 ./steps %s hello", mpich5.program(t)).succeeds().printsLines(hellos(1)...)
}

func TestAProgramJoinsAfterItsWrapperHasEnded(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("hasty", "#!/bin/sh\n(while kill -0 $$ 2>/dev/null; do sleep .02; done; exec \"$@\") &\n")
	s.run("tutti --grace 100 -n 1 ./hasty %s hello", mpich4.program(t)).succeeds().printsLines(hellos(1)...)
}

func TestMPIProgramsRunInTurn(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		newShell(t, "TUTTI_OVERSUBSCRIBE=1", "APP="+l.program(t)).run("tutti -n 2 sh -c '$APP hello && $APP hello'").
			succeeds().printsLines(append(hellos(2), hellos(2)...)...)
	})
}

func TestWhatUsesNoMPIStaysSilent(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run("tutti -n 2 env -i sleep 0.3").succeeds()
	// It has the library, and never calls it.
	s.run("tutti -n 2 env -i LD_PRELOAD=%s/lib/libmpi.so sleep 0.3", testenv.Conda(t, "mpich5")).succeeds()
	s.run("tutti -n 2 printenv RANK MASTER_ADDR").exits(1).prints("")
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
	newCluster(t, 2).run("srun -Q --mpi=pmi2 -N2 tutti %s %s hello", closingWrapper, mpich5.program(t)).
		succeeds().printsLines(hellos(2)...)
}
