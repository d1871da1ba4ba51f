package local

import (
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestARestartGetsTheSameInput(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("rank", `case $TUTTI_RESTART_COUNT in
		0) head -c 9999 >/dev/null;;
		1) cat >/dev/null;;
		2) exec cksum;;
		esac; exit 1`)
	want := s.Run("seq 500000 | cksum").Stdout

	s.Run("seq 500000 | tutti --max-restarts 2 -n 1 sh rank").Exits(0).Prints(want)
	s.Run("seq 500000 >in; tutti --max-restarts 2 --stdin all -n 1 sh rank <in").Exits(0).Prints(want)
	s.Run("head -c 70M /dev/zero | tutti --max-restarts 2 -n 1 sh rank").Exits(1).Prints("").
		Says("restart 1 of 2$", "exited with status 1", "^not restarted: the job has read over 64 MiB of stdin from a pipe")
}

func TestTheRankThatHoldsUpStdinIsNamed(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	job := s.Start(`exec tutti --oversubscribe -n 2 --stdin all sh -c '[ $TUTTI_RANK = 0 ] && exec wc; exec sleep 1000' </dev/zero`)
	Await(t, "tutti status to name rank 1", func() bool {
		return strings.Contains(s.Run("tutti status %d", job.Cmd.Process.Pid).Stdout, "rank 1: started, no MPI_Init so far; not reading stdin")
	})
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143)
}

// The launch runs beside a loop that has the same file open, and restarts when the loop has gone on.
func TestARestartLeavesTheCallersPlaceInAFile(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("rank", `[ $TUTTI_RESTART_COUNT = 1 ] && exit; echo >started; read x <resume; exit 1`)
	s.Write("loop", `read x; echo $x
		tutti --max-restarts 1 -n 1 sh rank <&0 &
		read x <started; read x; echo $x
		echo >resume; wait
		cat`)

	s.Run("mkfifo started resume; seq 3 >list; bash loop <list").Exits(0).Prints("1\n2\n3\n")
}
