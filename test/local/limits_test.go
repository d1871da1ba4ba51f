package local

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestLowLimitsAreSurvivedOrNamed(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	// The limit on processes counts all of a user's, so each run has a user of its own.
	user := 54000
	for _, limit := range []string{"-v 1500000", "-s 128", "-u 2", "-u 5", "-u 8", "-u 12", "-u 16"} {
		for _, program := range []string{"env true", OpenMPI4.Program(t) + " hello"} {
			user++
			r := s.Run(`setpriv --reuid %d --regid %[1]d --clear-groups bash -c 'ulimit %s; exec tutti -n 2 %s'`,
				user, limit, program)
			named := strings.Contains(r.Stderr, "ulimit "+limit[:2])
			mustRun := limit == "-v 1500000" || limit == "-s 128"
			r.Check(r.Status == 0 || named && !mustRun, "a success, or else the limit's name")
			r.Check(!strings.Contains(r.Stderr, "goroutine"), "no dump")
			r.Check(r.Status != 125 || strings.Count(r.Stderr, "\n") <= 8, "at most 8 lines")
			Await(t, "its processes to end", func() bool { return len(s.Processes()) == 0 })
			s.Run("rm -rf $TMPDIR/* /dev/shm/tutti-%d-*", user)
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
