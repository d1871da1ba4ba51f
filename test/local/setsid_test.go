package local

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// namesHolder is what tutti says of a daemon that has kept a rank's stdout or stderr.
const namesHolder = `^warning: killed sleep on .*, detached but still holding the ranks' output`

// The work outlasts the grace period, and the ranks' statuses differ.
func TestTheChildOfARanksSetsidGoesOnAsThatRank(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"first word":      "setsid ./work",
		"last line":       "sh -c 'date >/dev/null; exec setsid ./work'",
		"after env":       "env A=1 setsid ./work",
		"as a tool":       "--wrap all setsid ./work",
		"twice":           "setsid setsid ./work",
		"beside a daemon": "sh -c 'setsid -f sleep 1000; exec setsid ./work'",
		"traced":          "--backtrace setsid ./work",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
			s.Write("work", "#!/bin/sh\nsleep 0.7; echo done $TUTTI_RANK; [ $TUTTI_RANK != 2 ] || exit 4")
			s.Run("tutti --grace 0.1 --keep-going -n 3 %s", command).
				Exits(4).PrintsLines(EachRank(3, "done %d")...).Mentions("rank 2 .* exited with status 4")
		})
	}
}

func TestAChildOfSetsidThatEndsAtOnceGivesItsStatus(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run("tutti -n 4 setsid true").Succeeds()
	s.Run("tutti -n 4 setsid false").Exits(1)
	s.Run("tutti -n 2 setsid ./missing").Exits(127)
}

// A launch that waits for the daemon never ends.
func TestADaemonIsNotTakenForTheChildOfSetsid(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("monitored", `#!/bin/sh
mkfifo up.$$
setsid sh -c ": >up.$$; exec sleep 1000" >/dev/null 2>&1 &
cat up.$$
exec setsid "$@"`)

	s.Run("tutti -n 1 ./monitored --wait true").Succeeds()
	s.Run("tutti -n 1 ./monitored false").Exits(1)

	s.Write("with-agent", "#!/bin/sh\nssh-agent -a socket >/dev/null\nexec setsid --wait true")
	s.Run("tutti -n 1 ./with-agent").Succeeds()

	s.Run("tutti -n 1 setsid --wait sh -c 'setsid -f sleep 1000 >&- 2>&-; :'").Succeeds()
	s.Run("tutti -n 1 setsid -f sleep 1000").Exits(0).Says(namesHolder)
	s.Run("tutti -n 1 sh -c 'exec setsid -f sleep 1000 >/dev/null 2>&1'").Succeeds()
}

func TestTheChildOfSetsidGetsTheRanksSignals(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("work", "#!/bin/sh\ntrap 'echo saved; exit 0' USR1; echo ready; while :; do sleep 0.1; done")

	saving := s.Start("exec tutti -n 2 env A=1 setsid ./work")
	saving.AwaitOutput("ready", 2)
	saving.Signal(syscall.SIGUSR1)
	saving.Wait().Exits(0).PrintsLines("ready", "ready", "saved", "saved")
}

// A launch that gives a sleeping daemon the long grace period fails the test.
func TestADaemonIsNamedOnlyIfItWorksOrHoldsTheOutput(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("tutti --grace 1000 -n 1 sh -c 'setsid -f sleep 1000 >log 2>&1; :'").Succeeds()
	s.Run("tutti --grace 1000 -n 1 sh -c 'setsid -f sleep 1000 >log; :'").Exits(0).Says(namesHolder)
	s.Run("tutti --grace 1000 --line-buffer -n 1 sh -c 'setsid -f sleep 1000 2>log; :'").Exits(0).Says(namesHolder)

	// Like a shell in tmux, this one has a terminal of its own.
	s.Write("session", `#!/bin/sh
mkfifo up input
setsid -f script -qc 'exec sleep 1000 3>up' /dev/null <>input >log 2>&1
: <up`)
	s.Run("tutti --grace 1000 --line-buffer -n 1 ./session").Succeeds()

	s.Run("tutti --grace 0.2 -n 1 sh -c 'setsid -f sha1sum /dev/zero >log 2>&1; :'").
		Exits(0).Says("^warning: killed sha1sum on .*, detached and still at work")
}
