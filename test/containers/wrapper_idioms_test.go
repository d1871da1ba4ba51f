package containers

import (
	"testing"

	. "tutti/test/harness"
)

func TestAWrapperMayWriteItsContainersVariablesToAFile(t *testing.T) {
	t.Parallel()
	s := AsUser(t, 1).WithOwnImage(MPICH5)
	s.Write("job", `#!/bin/sh
env | grep PMI_ >variables.$PMI_RANK
exec apptainer exec --cleanenv --env-file variables.$PMI_RANK own sh -c 'echo $PMI_RANK'
`)
	s.Run("tutti -n 2 ./job").Exits(0).PrintsLines("0", "1")
}

func TestANamedPipeAmongTheArgumentsIsLeftToTheProgram(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("mkfifo -m 755 pipe; tutti --timeout 30 -n 1 ls ./pipe").Succeeds().Prints("./pipe\n")
	s.Run("tutti --timeout 30 -n 1 ./pipe").Exits(126)
}

func TestAToolMayCloseDescriptors(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TOOL="+ClosingWrapper)
	s.Run(`tutti --oversubscribe --wrap 1 "$TOOL" -n 2 %s hello`, MPICH5.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
}

func TestASitesMpiexecMayAddFlagsToAProgramsCall(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("site/mpiexec", "#!/bin/sh\nexec tutti -host localhost:5 \"$@\"\n")
	s.Run("PATH=$PWD/site:$PATH %s universe", MPICH5.Build(t, "unlaunched")).Succeeds().Prints("universe 5\n")

	s.Run("tutti -n 1 echo -pmi_args 1 b c d").Succeeds().Prints("-pmi_args 1 b c d\n")
}
