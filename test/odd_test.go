package test

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// ReportsCrash checks for a short verdict that names a file with a dump, and removes that.
func (r Result) ReportsCrash(who string, fileOf func(path string) string) {
	r.T.Helper()
	r.Exits(125).Check(strings.Count(r.Stderr, "\n") <= 8, "at most 8 lines")
	named := regexp.MustCompile(`(?m)^tutti: .*` + who + ` crashed.*; the dump is in (\S+)$`).
		FindStringSubmatch(r.Stderr)
	if r.Check(named != nil, "%s to be said to have crashed", who); named != nil {
		dump, _ := os.ReadFile(fileOf(named[1]))
		r.Check(strings.Contains(string(dump), "goroutine "), "a dump in %s", named[1])
		_ = os.Remove(fileOf(named[1]))
	}
}

func TestLocalCrashes(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for _, signal := range []syscall.Signal{syscall.SIGABRT, syscall.SIGSEGV} {
		for _, who := range []string{"itself", "agent"} {
			job := s.Start("exec tutti -n 1 sh -c 'echo agent $PPID; sleep 1000'")
			victim := Number(t, job.AwaitOutput(`agent (\d+)\n`, 1)[0][1])
			if who == "itself" {
				victim = job.Cmd.Process.Pid
			}
			Must(t, syscall.Kill(victim, signal))
			job.Wait().ReportsCrash(who, func(path string) string { return path })
			s.AwaitNothingLeft()
		}
	}
}

func TestRemoteCrashes(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		for _, who := range []string{"agent", "keeper"} {
			job, _, victim := idleJob(s, via, MPICH5, "")
			if who == "keeper" {
				victim = ParentOf(t, victim)
			}
			Must(t, syscall.Kill(victim, syscall.SIGABRT))
			job.Wait().ReportsCrash("lost n2: tutti's "+who,
				func(path string) string { return s.Cluster.File("n2", path) })
			s.AwaitNothingLeft()
		}
	})
}

func TestTaskCrashes(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	job := s.Start("exec srun -Q -n 2 tutti sh -c 'echo $TUTTI_RANK under $PPID; exec sleep 1000'")
	job.AwaitOutput("under", 2)
	Must(t, syscall.Kill(Number(t, job.AwaitOutput(`1 under (\d+)\n`, 1)[0][1]), syscall.SIGABRT))
	job.Wait().ReportsCrash("task 1 on n1", func(path string) string { return s.Cluster.File("n1", path) })
}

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
