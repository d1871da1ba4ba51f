package test

import (
	"strings"
	"syscall"
	"testing"
)

func TestALaunchLeavesTheInputThatNoRankHasRead(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	// Each launch's rank takes one line, and the loop takes the next.
	s.write("loop", `each() { while read x; do tutti "$@" -n 1 sh -c 'read y; echo $0$y' $x; done; }
		printf '%s\n' a b c d >list
		each "$@" <list
		cat list | each "$@"`)

	for _, way := range []string{
		"sh loop -host n1", "sh loop --stdin all", "sh loop --max-restarts 1", "salloc -Q -w n1 sh loop",
		"tutti pool -host n2 sh loop",
	} {
		s.run(way).succeeds().prints(strings.Repeat("ab\ncd\n", 2))
	}
}

func TestARestartGetsTheSameInput(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("rank", `case $TUTTI_RESTART_COUNT in
		0) head -c 9999 >/dev/null;;
		1) cat >/dev/null;;
		2) exec cksum;;
		esac; exit 1`)
	want := s.run("seq 500000 | cksum").stdout

	s.run("seq 500000 | tutti --max-restarts 2 -n 1 sh rank").exits(0).prints(want)
	s.run("seq 500000 >in; tutti --max-restarts 2 --stdin all -n 1 sh rank <in").exits(0).prints(want)
	s.run("head -c 70M /dev/zero | tutti --max-restarts 2 -n 1 sh rank").exits(1).prints("").
		says("restart 1 of 2$", "exited with status 1", "^not restarted: the job has read over 64 MiB of stdin from a pipe")
}

func TestTheRankThatHoldsUpStdinIsNamed(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	job := s.start(`exec tutti --oversubscribe -n 2 --stdin all sh -c '[ $TUTTI_RANK = 0 ] && exec wc; exec sleep 1000' </dev/zero`)
	await(t, "tutti status to name rank 1", func() bool {
		return strings.Contains(s.run("tutti status %d", job.cmd.Process.Pid).stdout, "rank 1: started, no MPI_Init so far; not reading stdin")
	})
	job.signal(syscall.SIGTERM)
	job.wait().exits(143)
}

// The launch runs beside a loop that has the same file open, and restarts when the loop has gone on.
func TestARestartLeavesTheCallersPlaceInAFile(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("rank", `[ $TUTTI_RESTART_COUNT = 1 ] && exit; echo >started; read x <resume; exit 1`)
	s.write("loop", `read x; echo $x
		tutti --max-restarts 1 -n 1 sh rank <&0 &
		read x <started; read x; echo $x
		echo >resume; wait
		cat`)

	s.run("mkfifo started resume; seq 3 >list; bash loop <list").exits(0).prints("1\n2\n3\n")
}
