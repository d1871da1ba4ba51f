package pool

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// afterCommand waits until the pool's command, whose pid is in $0, has ended.
const afterCommand = `while kill -0 $0 2>/dev/null; do sleep .01; done`

func TestAPoolFinishesTheJobsThatItsCommandLeft(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("script", `#!/bin/sh
tutti -n 1 false 2>/dev/null
tutti --no-such-flag 2>/dev/null
tutti sh -c 'touch up; `+afterCommand+`; echo running' $$ | uniq &
until [ -e up ]; do sleep .01; done
tutti -n 1 echo waiting &
until tutti status | grep -q '1 running, 1 waiting'; do :; done
sh -c '`+afterCommand+`; tutti -n 1 echo late; setsid -f tutti -n 1 echo detached' $$ &
`)
	s.Run("tutti pool ./script").Succeeds().PrintsLines("running", "waiting", "late", "detached")
	s.Run("tutti pool sh -c 'tutti -n 1 touch quick &' && ls quick").Succeeds()
}

func TestAFailureAmongTheJobsThatWereLeftFailsThePool(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for launch, status := range map[string]int{
		`tutti -n 1 sh -c "exit 3"`:                         3,
		`tutti --no-such-flag true`:                         125,
		`tutti -n 99999 true`:                               125,
		`tutti --report /absent/r true`:                     125,
		`exec tutti -n 1 sh -c "kill -KILL $$; sleep 1000"`: 125,
	} {
		s.Write("script", "#!/bin/sh\nsh -c '"+afterCommand+"; tutti -n 1 echo other; "+launch+"' $$ &\n")
		s.Run("tutti pool ./script").Exits(status).Prints("other\n").
			Mentions(`^tutti: the pool's command left 2 jobs, of which 1 failed\n`)
	}
}

func TestAPoolWaitsOnlyForItsGraceForAProcessThatSubmitsNothing(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run(`tutti pool --grace 1 sh -c 'sleep 1000 & echo $! >pid'; echo $?; kill $(cat pid)`).Prints("0\n").
		Says(`^warning: .*sleep \(pid \d+\)`, "wait")
	s.AwaitNothingLeft()
}

func TestSignalsReachTheJobsThatAPoolsCommandLeft(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("app", `#!/bin/sh
trap 'echo got USR1' USR1
echo ready
while :; do sleep 1000 & wait; done 2>/dev/null
`)
	s.Write("script", "#!/bin/sh\nsh -c '"+afterCommand+"; exec tutti -n 1 ./app' $$ &\n")
	pool := s.Start("exec tutti pool ./script")
	pool.AwaitOutput("ready", 1)
	pool.Signal(syscall.SIGUSR1)
	pool.AwaitOutput("got USR1", 1)
	pool.Signal(syscall.SIGTERM)
	pool.Wait().Exits(143)
	s.AwaitNothingLeft()

	// A command that takes SIGTERM for a good ending does not make a success of the jobs that it cuts short.
	pool = s.Start(`exec tutti pool sh -c 'trap "exit 0" TERM; tutti -n 1 ./app & wait'`)
	pool.AwaitOutput("ready", 1)
	pool.Signal(syscall.SIGTERM)
	pool.Wait().Exits(143)
	s.AwaitNothingLeft()
}

func TestAPoolsCommandWritesToTheUsersStderr(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run(`tutti pool sh -c 'echo early >&2; cat errors' 2>errors`).Succeeds().Prints("early\n")
}
