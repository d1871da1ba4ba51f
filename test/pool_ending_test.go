package test

import (
	"syscall"
	"testing"
)

// afterCommand waits until the pool's command, whose pid is in $0, has ended.
const afterCommand = `while kill -0 $0 2>/dev/null; do sleep .01; done`

func TestAPoolFinishesTheJobsThatItsCommandLeft(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("script", `#!/bin/sh
tutti -n 1 false 2>/dev/null
tutti --no-such-flag 2>/dev/null
tutti sh -c 'touch up; `+afterCommand+`; echo running' $$ | uniq &
until [ -e up ]; do sleep .01; done
tutti -n 1 echo waiting &
until tutti status | grep -q '1 running, 1 waiting'; do :; done
sh -c '`+afterCommand+`; tutti -n 1 echo late; setsid -f tutti -n 1 echo detached' $$ &
`)
	s.run("tutti pool ./script").succeeds().printsLines("running", "waiting", "late", "detached")
	s.run("tutti pool sh -c 'tutti -n 1 touch quick &' && ls quick").succeeds()
}

func TestAFailureAmongTheJobsThatWereLeftFailsThePool(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for launch, status := range map[string]int{
		`tutti -n 1 sh -c "exit 3"`:                         3,
		`tutti --no-such-flag true`:                         125,
		`tutti -n 99999 true`:                               125,
		`tutti --report /absent/r true`:                     125,
		`exec tutti -n 1 sh -c "kill -KILL $$; sleep 1000"`: 125,
	} {
		s.write("script", "#!/bin/sh\nsh -c '"+afterCommand+"; tutti -n 1 echo other; "+launch+"' $$ &\n")
		s.run("tutti pool ./script").exits(status).prints("other\n").
			mentions(`^tutti: the pool's command left 2 jobs, of which 1 failed\n`)
	}
}

func TestAPoolWaitsOnlyForItsGraceForAProcessThatSubmitsNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(`tutti pool --grace 1 sh -c 'sleep 1000 & echo $! >pid'; echo $?; kill $(cat pid)`).prints("0\n").
		says(`^warning: .*sleep \(pid \d+\)`, "wait")
	s.awaitNothingLeft()
}

func TestSignalsReachTheJobsThatAPoolsCommandLeft(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("app", `#!/bin/sh
trap 'echo got USR1' USR1
echo ready
while :; do sleep 1000 & wait; done 2>/dev/null
`)
	s.write("script", "#!/bin/sh\nsh -c '"+afterCommand+"; exec tutti -n 1 ./app' $$ &\n")
	pool := s.start("exec tutti pool ./script")
	pool.awaitOutput("ready", 1)
	pool.signal(syscall.SIGUSR1)
	pool.awaitOutput("got USR1", 1)
	pool.signal(syscall.SIGTERM)
	pool.wait().exits(143)
	s.awaitNothingLeft()

	// A command that takes SIGTERM for a good ending does not make a success of the jobs that it cuts short.
	pool = s.start(`exec tutti pool sh -c 'trap "exit 0" TERM; tutti -n 1 ./app & wait'`)
	pool.awaitOutput("ready", 1)
	pool.signal(syscall.SIGTERM)
	pool.wait().exits(143)
	s.awaitNothingLeft()
}

func TestAPoolsCommandWritesToTheUsersStderr(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(`tutti pool sh -c 'echo early >&2; cat errors' 2>errors`).succeeds().prints("early\n")
}
