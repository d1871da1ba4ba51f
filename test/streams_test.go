package test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// residentMiB returns the most memory that a process has had.
func residentMiB(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	return number(t, string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1])) / 1024
}

func TestLinesStayWhole(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	// Each rank writes lines of its own digit, in blocks that ignore the line ends.
	s.write("lines", "#!/bin/sh\nhead -c $(($1 * $2)) /dev/zero | tr '\\0' $TUTTI_RANK | fold -w $1; echo\n")
	for _, c := range [][2]int{{99, 20000}, {100_000, 30}, {4 << 20, 2}} {
		const summary = ` | awk '{ n = length; d = substr($0, 1, 1); print d, n, $0 ~ "[^" d "]" }' | sort | uniq -c | awk '{ print $2, $1, $3, $4 }'`
		want := eachRank(4, "%d %d %d 0", c[1], c[0])
		s.run("tutti -n 4 ./lines %d %d"+summary, c[0], c[1]).succeeds().printsLines(want...)
		s.run("tutti -n 2 ./lines %d %d : -n 2 sh -c './lines %[1]d %[2]d >&2' 2>&1"+summary, c[0], c[1]).succeeds().printsLines(want...)
	}
}

// ExaWorks/psij-python#510
func TestSlowLinesStayWhole(t *testing.T) {
	t.Parallel()
	newShell(t).run(`tutti --oversubscribe -n 2 sh -c 'printf ab; sleep .3; echo cd'`).succeeds().prints("abcd\nabcd\n")
}

func TestPromptAppearsAndDoesNotBlockOthersForEver(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("mkfifo go")
	job := s.start(`tutti --oversubscribe -n 1 sh -c 'printf "name? "; read name; echo hi $name' : -n 1 sh -c 'read x <go; echo other'`)
	job.awaitOutput(`^name\? $`, 1)
	s.run("echo >go")
	job.awaitOutput("other\n", 1)
	_, err := fmt.Fprintln(job.stdin, "you")
	must(t, err)
	job.wait().succeeds().prints("name? other\nhi you\n")
}

func TestOnlyTheRanksBytesArePrinted(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run("tutti -n 2 printf abc").succeeds().prints("abcabc")
	s.run("head -c 20000000 /dev/urandom >in; tutti -n 1 cat in | cmp - in").succeeds()
	s.run("tutti -n 3 head -c 40000000 /dev/zero | wc -c").succeeds().prints("120000000\n")
	s.run(`tutti -n 1 bash -c 'exec > >(sleep .1; cat); echo through a tee'`).succeeds().prints("through a tee\n")
}

func TestSlowReaderSlowsTheRanks(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("mkfifo out")
	job := s.start(`exec tutti --oversubscribe -n 4 sh -c 'echo $PPID >agent; yes | head -c 100000000; touch done$TUTTI_RANK; cat' >out`)
	reader := s.start(`exec <out; sleep 2; ls done* 2>/dev/null; head -c 400000000 | wc -c`)
	reader.wait().succeeds().prints("400000000\n")
	for _, pid := range []int{job.cmd.Process.Pid, number(t, s.run("cat agent").stdout)} {
		if mib := residentMiB(t, pid); mib > 40 {
			t.Errorf("process %d grew to %d MiB", pid, mib)
		}
	}
	must(t, job.stdin.Close())
	job.wait().succeeds()
}

func TestOutputThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run("tutti -n 1 echo x >/dev/full").exits(125).mentions("^tutti: cannot write the job's stdout: no space left")
	s.run("tutti -n 2 yes >/dev/full").exits(125).says("cannot write", "stopped 2 ranks")
	s.run("tutti -n 1 sh -c 'echo x >&2' 2>/dev/full").exits(125)
	s.run("tutti -n 2 yes | head -1").exits(141).prints("y\n").says()
}

func TestFailureIsReportedWhileStdoutIsBlocked(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("mkfifo out")
	job := s.start(`exec tutti --oversubscribe -n 1 yes : -n 1 sh -c 'sleep .5; exit 3' 2>&1 1<>out`)
	job.awaitOutput("rank 1 .* exited with status 3", 1)
	job.signal(2)
	job.wait().exits(3)
}

// pmodels/mpich#2336, openpmix/prrte#2579 and open-mpi/ompi#466
func TestStdin(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	want := s.run("seq 200000 >in; cksum <in").stdout
	s.run("tutti -n 1 sh -c 'sleep 1; cksum' <in").succeeds().prints(want)
	s.run("cat in | tutti -n 3 cksum").succeeds().printsLines(strings.TrimSpace(want), "4294967295 0", "4294967295 0")
	s.run("seq 3 | while read x; do tutti -n 1 echo $x; done").succeeds().prints("1\n2\n3\n")
}
