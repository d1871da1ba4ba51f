package local

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// A key agent is not dumpable, so such a /proc hides it even from its owner.
func TestTheCleanUpFindsProcessesThatProcHides(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	testenv.Tool(t, "ssh-agent")
	s := NewShell(t)
	s.Write("inside", `mount -o remount,hidepid=2 /proc
		setpriv --reuid 4242 --regid 4242 --clear-groups tutti -n 1 ssh-agent -a agent.socket >/dev/null
		ps -e -o comm=`)

	listed := s.Run("unshare --pid --fork --mount-proc sh ./inside").Succeeds()
	listed.PrintsLines("sh", "ps")
}

// Each filter outlasts the grace period, which is all that another child would get.
func TestAFilterOnARanksOutputFinishes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rank   string
		status int
	}{
		"substitution":   {rank: `seq 1000 > >(sleep 1.5; gzip >s.gz)`},
		"pipeline":       {rank: `seq 1000 > >(cat | (sleep 1.5; gzip) >s.gz)`},
		"named pipe":     {rank: `mkfifo p; (exec 3<p; sleep 1.5; gzip <&3 >s.gz) & seq 1000 >p`},
		"beside daemons": {rank: `exec > >(sleep 1.5; gzip >s.gz); seq 1000; setsid -f sleep 1000 2>&-; :`},
		"failed rank":    {rank: `seq 1000 > >(sleep 1.5; gzip >s.gz); exit 3`, status: 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t)
			s.Run(`tutti --grace 0.5 -n 1 bash -c '%s'`, c.rank).Exits(c.status)
			s.Run("zcat s.gz | cmp - <(seq 1000)").Succeeds()
		})
	}
}

func TestOtherChildrenGetTheGracePeriodAndAreNamed(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run(`tutti --grace 100 -n 1 sh -c '(sleep 1; echo copied) &'`).Succeeds().Prints("copied\n")

	const killed = `^warning: killed sleep on \S+, still running 1s after the ranks had ended; --grace`
	s.Run(`tutti --grace 1 -n 1 bash -c 'exec > >(wc -l >count); seq 7; sleep 1000 &'; cat count`).
		Exits(0).Prints("7\n").Says(killed)
	// A child that has only inherited the rank's stdin is no filter.
	for _, reader := range []string{"0", "all"} {
		s.Run(`echo | tutti --grace 1 --stdin %s -n 1 bash -c 'cat; sleep 1000 <&0 &'`, reader).Exits(0).Says(killed)
	}
}

func TestTheTracerIsNoChildOfARank(t *testing.T) {
	t.Parallel()
	NewShell(t).Run(`tutti --backtrace --grace 0.2 -n 1 sh -c 'sleep 1000 &'`).Exits(0).Says("^warning: killed sleep on ")
}

func TestASignalEndsTheWaitForAFilter(t *testing.T) {
	t.Parallel()
	job := NewShell(t).Start(`exec tutti -n 1 bash -c 'echo > >(cat; echo alone; exec sleep 1000)'`)
	job.AwaitOutput("alone", 1)
	job.Signal(syscall.SIGINT)
	job.Wait().Exits(130)
}
