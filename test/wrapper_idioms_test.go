package test

import "testing"

func TestAWrapperMayWriteItsContainersVariablesToAFile(t *testing.T) {
	t.Parallel()
	s := asUser(t, 1).withOwnImage(mpich5)
	s.write("job", `#!/bin/sh
env | grep PMI_ >variables.$PMI_RANK
exec apptainer exec --cleanenv --env-file variables.$PMI_RANK own sh -c 'echo $PMI_RANK'
`)
	s.run("tutti -n 2 ./job").exits(0).printsLines("0", "1")
}

func TestANamedPipeAmongTheArgumentsIsLeftToTheProgram(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("mkfifo -m 755 pipe; tutti --timeout 30 -n 1 ls ./pipe").succeeds().prints("./pipe\n")
	s.run("tutti --timeout 30 -n 1 ./pipe").exits(126)
}

func TestAToolMayCloseDescriptors(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TOOL="+closingWrapper)
	s.run(`tutti --oversubscribe --wrap 1 "$TOOL" -n 2 %s hello`, mpich5.program(t)).succeeds().printsLines(hellos(2)...)
}

func TestASitesMpiexecMayAddFlagsToAProgramsCall(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("site/mpiexec", "#!/bin/sh\nexec tutti -host localhost:5 \"$@\"\n")
	s.run("PATH=$PWD/site:$PATH %s universe", mpich5.build(t, "unlaunched")).succeeds().prints("universe 5\n")

	s.run("tutti -n 1 echo -pmi_args 1 b c d").succeeds().prints("-pmi_args 1 b c d\n")
}
