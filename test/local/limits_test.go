package local

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

// withFewThreads launches as a user of its own, since the limit counts all of a user's threads, and none of root's.
func withFewThreads(s *Shell, user, limit int, program string) Result {
	r := s.Run(`setpriv --reuid %d --regid %[1]d --clear-groups bash -c 'ulimit -u %d; exec tutti -n 2 %s'`,
		user, limit, program)
	Await(s.T, "its processes to end", func() bool { return len(s.Processes()) == 0 })
	s.Run("rm -rf $TMPDIR/* /dev/shm/tutti-%d-*", user)
	return r
}

func TestLaunchesRunUnderTheManualsLimitsOnMemory(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	for _, limit := range []string{"-v 1500000", "-s 128"} {
		for _, library := range []Library{OpenMPI4, OpenMPI5, MPICH5} {
			s.Run("ulimit %s; exec tutti -n 2 %s hello", limit, library.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
		}
	}
}

func TestLaunchesRunUnderTheManualsLimitOnThreads(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	const ofTutti, ofRanks = 25, 20
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	for i, library := range []Library{OpenMPI4, MPICH4} {
		withFewThreads(s, 54100+i, ofTutti+ofRanks, library.Program(t)+" hello").Succeeds().PrintsLines(Hellos(2)...)
	}
}

func TestTooLowALimitOnThreadsIsNamedUnlessGoCannotStartOne(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	user := 54000
	for _, limit := range []int{2, 5, 8, 12, 16} {
		for _, program := range []string{"env true", OpenMPI4.Program(t) + " hello"} {
			user++
			r := withFewThreads(s, user, limit, program)
			if r.Status == 2 && strings.Contains(r.Stderr, "pthread_create failed") {
				continue
			}
			r.Check(r.Status == 0 || strings.Contains(r.Stderr, "ulimit -u"), "a success, or else the limit's name")
			r.Check(!strings.Contains(r.Stderr, "goroutine"), "no dump")
			r.Check(r.Status != 125 || strings.Count(r.Stderr, "\n") <= 8, "at most 8 lines")
		}
	}
}

func TestNoHomeAndNoPasswdEntry(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	const nameless = "setpriv --reuid 54321 --regid 54321 --clear-groups env -u HOME tutti --oversubscribe -n 2 "
	s := NewShell(t)
	s.Run(nameless + "sh -c true").Succeeds()
	s.Run(nameless+"%s hello", OpenMPI4.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
	s.Run("env -u HOME tutti -n 1 printenv HOME").Prints("")
}

func TestLoopbackIsDown(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	const isolated = "unshare -n tutti -n 2 "
	s.Run(isolated + "sh -c true").Succeeds()
	s.Run(isolated + "--dry-run sh").Succeeds()
	s.Run(isolated+"%s hello", MPICH5.Program(t)).Succeeds().PrintsLines(Hellos(2)...)

	r := s.Run(isolated+"%s hello", OpenMPI4.Program(t)).Exits(125).
		Says("needs the loopback interface, and on .* that is down", "ip link set lo up")
	r.Check(strings.Count(r.Stderr, "\n") == 2, "nothing from libpmix")
}

func TestTmpdirMustBeUsable(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("tutti --tmpdir /absent -n 1 echo ran").Exits(125).Prints("").
		Says("^--tmpdir: cannot write in /absent on .*: no such file", "create it")
	s.Run("touch file; tutti --tmpdir file -n 1 true").Exits(125).Says("/file on .*: not a directory", "create it")
	s.Run("mkdir own; tutti --tmpdir own -n 1 ls own").Succeeds().Shows("^tutti-")
}
