package test

import "testing"

// open-mpi/ompi#12153, #12623 and #11719
func TestArgumentsReachTheProgramUnchanged(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(`tutti -n 1 printf '<%s>\n' '' 'a  b' -- --mca x y -n 3`).succeeds().prints("<>\n<a  b>\n<-->\n<--mca>\n<x>\n<y>\n<-n>\n<3>\n")
	s.run(`tutti -n 1 --no-mpmd echo a : b`).succeeds().prints("a : b\n")
	s.run(`V=$'\xff\n=' tutti -n 1 sh -c 'printf "%s|%s" "$V" "$0"' $'\xfe$(x)'`).succeeds().prints("\xff\n=|\xfe$(x)")
}

func TestVariables(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1", "A=outer", "PMI_RANK=77", "OMPI_COMM_WORLD_SIZE=77")
	s.run(`tutti -n 2 sh -c 'echo $TUTTI_RANK $TUTTI_SIZE $TUTTI_LOCAL_RANK $TUTTI_LOCAL_SIZE $PMI_RANK $PMI_SIZE $MPI_LOCALRANKID \
		$MPI_LOCALNRANKS $OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK $OMPI_COMM_WORLD_LOCAL_SIZE $SLURM_PROCID'`).
		succeeds().printsLines("0 2 0 2 0 2 0 2 0 2 0 2", "1 2 1 2 1 2 1 2 1 2 1 2")
	s.write("show", "echo $TUTTI_RANK $A\n") // no #! line
	s.run("TUTTI_NP=1 tutti show : -x A=1 show : show : -x A=2 show : -x A show").succeeds().
		printsLines("0 outer", "1 1", "2 1", "3 2", "4 outer")
}

func TestWorkingDirectory(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.write("here", "#!/bin/sh\necho $TUTTI_RANK ${PWD##*/}\n")
	s.write("sub/there", "#!/bin/sh\necho there\n")
	s.run("tutti -n 1 -wdir sub ./here : -n 1 ./here : -n 1 --wdir=sub ./there").succeeds().printsLines("0 sub", "1 work", "there")
}

func TestInheritedDescriptorsReachTheRanks(t *testing.T) {
	t.Parallel()
	newShell(t).run("tutti -n 1 cat /dev/fd/3 <(echo b) 3<<<a").succeeds().prints("a\nb\n")
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_VERSION=7")
	s.run("tutti --version").succeeds().shows(`^tutti \d+\.\d+\.\d+$`)
	s.run("tutti --help").succeeds().shows("--oversubscribe")
	s.run("tutti --help | awk 'length > 80'").succeeds().prints("")
	s.run("tutti").exits(125).says("no program to run", "usage")
}
