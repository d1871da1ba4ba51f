package mpi

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

var pmiLibraries = []Library{MPICH4, MPICH5, MVAPICH, IntelMPI}

func TestAWrapperThatClosesDescriptors(t *testing.T) {
	ForLibraries(t, pmiLibraries, func(t *testing.T, l Library) {
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
		s.Write("wrap.py", "import subprocess, sys\nsys.exit(subprocess.run(sys.argv[1:]).returncode)\n")
		wrapped := "-n 2 " + testenv.Conda(t, "mpich5") + "/bin/python wrap.py "

		s.Run("tutti %s%s hello", wrapped, l.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
		s.Run("tutti %s%s abort", wrapped, l.Build(t, "solver")).Exits(3).Mentions("called MPI_Abort with code 3")
		s.Run("tutti --pmi-fd %s%s hello", wrapped, l.Program(t)).Mentions("^tutti: leave out --pmi-fd")
	})
}

func TestOnlyTheUserAndTheRankCanConnectToThePMIPort(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t)
	s.Write("ask", `#!/bin/bash
exec 3<>/dev/tcp/${PMI_PORT/://}
echo cmd=initack pmiid=0 >&3
read -r answer <&3 2>/dev/null; echo "answer: $answer"
`)

	job := s.Start("tutti -n 1 sh -c 'echo $PMI_PORT; read go; %s./ask'", AsNobody)
	there := s.With("PMI_PORT=" + job.AwaitOutput(`^\S+`, 1)[0][0])
	there.Run("%s./ask 2>/dev/null", AsNobody).Prints("answer: \n")
	there.Run("./ask").Prints("answer: cmd=initack\n")

	job.Press("\n")
	job.Wait().Succeeds().Shows("^answer: cmd=initack$")
}

func TestAWrapperWithANetworkOfItsOwnIsToldTheFlag(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t)
	s.Write("apart", "#!/bin/sh\nexec unshare --net sh -c 'ip link set lo up; exec \"$@\"' - \"$@\"\n")

	for _, l := range []Library{MPICH4, MPICH5} {
		s.Run("tutti -n 1 ./apart %s hello", l.Program(t)).Mentions("^tutti: add --pmi-fd")
		s.Run("tutti --pmi-fd -n 1 ./apart %s hello", l.Program(t)).Succeeds().PrintsLines(Hellos(1)...)
	}
}

// Under Hydra such a child fails on its closed descriptor. On a port it could wait for ever.
func TestARanksChildCannotTakeItsPlace(t *testing.T) {
	t.Parallel()
	s := withMPI4py(t, MPICH5)
	s.Run(`tutti -n 2 python app.py 'import subprocess
print(subprocess.call(["%s", "hello"], stderr=subprocess.DEVNULL) != 0); world.Barrier()'`, MPICH5.Program(t)).
		Exits(0).Prints("True\nTrue\n")
}

func TestTheNextProgramJoinsThoughAChildOfTheLastHoldsItsConnection(t *testing.T) {
	t.Parallel()
	s := withMPI4py(t, MPICH5)
	s.Write("steps", `#!/bin/sh
python app.py 'import os; os.system("while [ ! -e done ]; do sleep .05; done &")'
"$@"; touch done
`)
	s.Run("tutti -n 1 ./steps %s hello", MPICH5.Program(t)).Succeeds().PrintsLines(Hellos(1)...)
}

func TestAProgramJoinsAfterItsWrapperHasEnded(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("hasty", "#!/bin/sh\n(while kill -0 $$ 2>/dev/null; do sleep .02; done; exec \"$@\") &\n")
	s.Run("tutti --grace 100 -n 1 ./hasty %s hello", MPICH4.Program(t)).Succeeds().PrintsLines(Hellos(1)...)
}

func TestMPIProgramsRunInTurn(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "APP="+l.Program(t)).Run("tutti -n 2 sh -c '$APP hello && $APP hello'").
			Succeeds().PrintsLines(append(Hellos(2), Hellos(2)...)...)
	})
}

func TestWhatUsesNoMPIStaysSilent(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run("tutti -n 2 env -i sleep 0.3").Succeeds()
	// It has the library, and never calls it.
	s.Run("tutti -n 2 env -i LD_PRELOAD=%s/lib/libmpi.so sleep 0.3", testenv.Conda(t, "mpich5")).Succeeds()
	s.Run("tutti -n 2 printenv RANK MASTER_ADDR").Exits(1).Prints("")
}

func TestAFrameworksRanksAreToldWhereToMeet(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Run("tutti --framework torch -host n2:2,n1:1 sh -c 'echo $RANK $WORLD_SIZE $LOCAL_RANK $GROUP_RANK $(getent hosts $MASTER_ADDR)' | cut -d' ' -f1-4,6").
		Succeeds().PrintsLines("0 3 0 0 n2", "1 3 1 0 n2", "2 3 0 1 n2")
	s.Run("tutti --framework torch -n 2 printenv MASTER_PORT | sort -u").Succeeds().Shows(`\A[1-9]\d{3,}\n\z`)
	s.Run("MASTER_PORT=29500 tutti --framework torch -n 1 printenv MASTER_PORT").Succeeds().Prints("29500\n")
}

func TestThePMIPortServesSrunsTasks(t *testing.T) {
	t.Parallel()
	NewCluster(t, 2).Run("srun -Q --mpi=pmi2 -N2 tutti %s %s hello", ClosingWrapper, MPICH5.Program(t)).
		Succeeds().PrintsLines(Hellos(2)...)
}
