package local

import (
	"testing"

	. "tutti/test/harness"
)

// open-mpi/ompi#12153, #12623 and #11719
func TestArgumentsReachTheProgramUnchanged(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run(`tutti -n 1 printf '<%s>\n' '' 'a  b' -- --mca x y -n 3`).Succeeds().Prints("<>\n<a  b>\n<-->\n<--mca>\n<x>\n<y>\n<-n>\n<3>\n")
	s.Run(`tutti -n 1 --no-mpmd echo a : b`).Succeeds().Prints("a : b\n")
	s.Run(`V=$'\xff\n=' tutti -n 1 sh -c 'printf "%s|%s" "$V" "$0"' $'\xfe$(x)'`).Succeeds().Prints("\xff\n=|\xfe$(x)")
}

func TestVariables(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "A=outer", "PMI_RANK=77", "OMPI_COMM_WORLD_SIZE=77")
	s.Run(`tutti -n 2 sh -c 'echo $TUTTI_RANK $TUTTI_SIZE $TUTTI_LOCAL_RANK $TUTTI_LOCAL_SIZE $PMI_RANK $PMI_SIZE $MPI_LOCALRANKID \
		$MPI_LOCALNRANKS $OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK $OMPI_COMM_WORLD_LOCAL_SIZE $SLURM_PROCID'`).
		Succeeds().PrintsLines("0 2 0 2 0 2 0 2 0 2 0 2", "1 2 1 2 1 2 1 2 1 2 1 2")
	s.Write("show", "echo $TUTTI_RANK $A\n") // no #! line
	s.Run("TUTTI_NP=1 tutti show : -x A=1 show : show : -x A=2 show : -x A show").Succeeds().
		PrintsLines("0 outer", "1 1", "2 1", "3 2", "4 outer")
}

func TestWorkingDirectory(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("here", "#!/bin/sh\necho $TUTTI_RANK ${PWD##*/}\n")
	s.Write("sub/there", "#!/bin/sh\necho there\n")
	s.Run("tutti -n 1 -wdir sub ./here : -n 1 ./here : -n 1 --wdir=sub ./there").Succeeds().PrintsLines("0 sub", "1 work", "there")
}

func TestInheritedDescriptorsReachTheRanks(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("tutti -n 1 cat /dev/fd/3 <(echo b) 3<<<a").Succeeds().Prints("a\nb\n")
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_VERSION=7")
	s.Run("tutti --version").Succeeds().Shows(`^tutti \d+\.\d+\.\d+$`)
	s.Run("tutti --help").Succeeds().Shows("--oversubscribe")
	s.Run("tutti --help | awk 'length > 80'").Succeeds().Prints("")
	s.Run("tutti").Exits(125).Says("no program to run", "usage")
}
