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

func TestInheritedDescriptorsReachTheRanks(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("tutti -n 1 cat /dev/fd/3 <(echo b) 3<<<a").Succeeds().Prints("a\nb\n")
}
