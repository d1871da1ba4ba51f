package local

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestLinesStayWhole(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	// Each rank writes lines of its own digit, in blocks that ignore the line ends.
	s.Write("lines", "#!/bin/sh\nhead -c $(($1 * $2)) /dev/zero | tr '\\0' $TUTTI_RANK | fold -w $1; echo\n")
	for _, c := range [][2]int{{99, 20000}, {100_000, 30}, {4 << 20, 2}} {
		const summary = ` | awk '{ n = length; d = substr($0, 1, 1); print d, n, $0 ~ "[^" d "]" }' | sort | uniq -c | awk '{ print $2, $1, $3, $4 }'`
		want := EachRank(4, "%d %d %d 0", c[1], c[0])
		s.Run("tutti -n 4 ./lines %d %d"+summary, c[0], c[1]).Succeeds().PrintsLines(want...)
		s.Run("tutti -n 2 ./lines %d %d : -n 2 sh -c './lines %[1]d %[2]d >&2' 2>&1"+summary, c[0], c[1]).Succeeds().PrintsLines(want...)
	}
}

// ExaWorks/psij-python#510
func TestSlowLinesStayWhole(t *testing.T) {
	t.Parallel()
	NewShell(t).Run(`tutti --oversubscribe -n 2 sh -c 'printf ab; sleep .3; echo cd'`).Succeeds().Prints("abcd\nabcd\n")
}

func TestPromptAppearsAndDoesNotBlockOthersForEver(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("mkfifo go")
	job := s.Start(`tutti --oversubscribe -n 1 sh -c 'printf "name? "; read name; echo hi $name' : -n 1 sh -c 'read x <go; echo other'`)
	job.AwaitOutput(`^name\? $`, 1)
	s.Run("echo >go")
	job.AwaitOutput("other\n", 1)
	_, err := fmt.Fprintln(job.Stdin, "you")
	Must(t, err)
	job.Wait().Succeeds().Prints("name? other\nhi you\n")
}

func TestOnlyTheRanksBytesArePrinted(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run("tutti -n 2 printf abc").Succeeds().Prints("abcabc")
	s.Run("head -c 20000000 /dev/urandom >in; tutti -n 1 cat in | cmp - in").Succeeds()
	s.Run("tutti -n 3 head -c 40000000 /dev/zero | wc -c").Succeeds().Prints("120000000\n")
	s.Run(`tutti -n 1 bash -c 'exec > >(sleep .1; cat); echo through a tee'`).Succeeds().Prints("through a tee\n")
}

func TestSlowReaderSlowsTheRanks(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("mkfifo out")
	job := s.Start(`exec tutti --oversubscribe -n 4 sh -c 'echo $PPID >agent; yes | head -c 100000000; touch done$TUTTI_RANK; cat' >out`)
	reader := s.Start(`exec <out; sleep 2; ls done* 2>/dev/null; head -c 400000000 | wc -c`)
	reader.Wait().Succeeds().Prints("400000000\n")
	for _, pid := range []int{job.Cmd.Process.Pid, Number(t, s.Run("cat agent").Stdout)} {
		if mib := ResidentMiB(t, pid); mib > 40 {
			t.Errorf("process %d grew to %d MiB", pid, mib)
		}
	}
	Must(t, job.Stdin.Close())
	job.Wait().Succeeds()
}

func TestOutputThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run("tutti -n 1 echo x >/dev/full").Exits(125).Mentions("^tutti: cannot write the job's stdout: no space left")
	s.Run("tutti -n 2 yes >/dev/full").Exits(125).Says("cannot write", "stopped 2 ranks")
	s.Run("tutti -n 1 sh -c 'echo x >&2' 2>/dev/full").Exits(125)
	s.Run("tutti -n 2 yes | head -1").Exits(141).Prints("y\n").Says()
}

func TestFailureIsReportedWhileStdoutIsBlocked(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("mkfifo out")
	job := s.Start(`exec tutti --oversubscribe -n 1 yes : -n 1 sh -c 'sleep .5; exit 3' 2>&1 1<>out`)
	job.AwaitOutput("rank 1 .* exited with status 3", 1)
	job.Signal(2)
	job.Wait().Exits(3)
}

// pmodels/mpich#2336, openpmix/prrte#2579 and open-mpi/ompi#466
func TestStdin(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	want := s.Run("seq 200000 >in; cksum <in").Stdout
	s.Run("tutti -n 1 sh -c 'sleep 1; cksum' <in").Succeeds().Prints(want)
	s.Run("cat in | tutti -n 3 cksum").Succeeds().PrintsLines(strings.TrimSpace(want), "4294967295 0", "4294967295 0")
	s.Run("seq 3 | while read x; do tutti -n 1 echo $x; done").Succeeds().Prints("1\n2\n3\n")
}
