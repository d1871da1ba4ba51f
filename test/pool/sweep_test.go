package pool

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestAFileOfJobsResumesFromItsLog(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const sweep = "tutti pool --jobs jobs --log log "
	s.Write("jobs", "\ufeff# a sweep\r\n-n 2 echo a\r\n\r\n-n 1 sh -c 'test -e cure'\r\n-n 1 printf 'b c'\r\n-n 1 printf 'b c'\r\n")
	s.Run(sweep+"--retries 1").Exits(1).PrintsLines("a", "a", "b c", "b c").
		Says("^jobs: 0 of 4 lines done, 4 left$", "^jobs:4: rank 0 on ", "^jobs:4: rank 0 on ",
			"^3 of 4 jobs succeeded, 1 failed$", "^1 exited with status 1: line 4$", closing).
		Mentions("^  jobs:4: .*test -e cure.*: rank 0 on .* exited with status 1")
	s.Run("wc -l <log; grep cure log").Shows(`\A5\n`).
		Shows(`^\{"version":1,"text":"-n 1 sh -c 'test -e cure'","line":4,"attempt":2,"status":1,"hosts":\["[^"]+"\],` +
			`"queued":"[^"]+","started":"[^"]+","ended":"[^"]+","cause":\{"kind":"exit","message":"rank 0 `)

	// The file is edited, and the log was cut off by a kill.
	s.Write("jobs", "-n 1 printf 'b c'\n-n 1 sh -c 'test -e cure'\n-n 1 printf 'b c'\n-n 1 printf 'b c'\n-n 2 echo a\n")
	s.Run(`touch cure; printf '{"version":1,"text":"-n 1 pr' >>log; `+sweep).Exits(0).Prints("b c\n").
		Says("^jobs: 3 of 5 lines done, 2 left$", `^5 of 5 jobs succeeded \(3 in an earlier run\)$`, closing)
	s.Run(sweep + `-q; wc -l <log; grep -c '^{"version":1,.*}$' log`).Succeeds().Prints("7\n7\n")
}

func TestASweepStopsAtTooManyFailuresOrASignal(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.OnTwoCores()
	s.Run("yes -- '-n 2 false' | head -200 >jobs; tutti pool --jobs jobs --log log --max-failures 2").Exits(1).
		Mentions(`^tutti: 0 of 200 jobs succeeded, 2 failed, 198 left to run`)

	s.Run("yes -- '-n 2 yes' | head -200 >jobs; tutti pool --jobs jobs --retries 1 | head -1").Prints("y\n").
		Mentions(`^tutti: 0 of 200 jobs succeeded, 1 failed, 199 left to run\n.*\n.*: its output was no longer read$`)

	s.Write("jobs", "-n 2 sh -c 'echo ready; exec sleep 1000'\n-n 1 echo never\n")
	sweep := s.Start("exec tutti pool --jobs jobs --log second")
	sweep.AwaitOutput("ready", 2)
	s.Run("tutti pool --jobs jobs --log second").Exits(125).Says("another pool is writing it", "")
	sweep.Signal(syscall.SIGINT)
	sweep.Wait().Exits(130).Prints("ready\nready\n").
		Says(opening, "^0 of 2 jobs succeeded, 1 interrupted, 1 left to run$", "^interrupted by SIGINT$", closing)
}

func TestASweepKeepsItsJobsLinesWhole(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("slow", "#!/bin/sh\nprintf $1; sleep .3; printf $1; head -c 200000 /dev/zero | tr '\\0' $1; echo\n")
	s.Run(`for c in a b c d e f; do echo "-n 1 ./slow $c"; done >jobs
		salloc -Q -N 2 --ntasks-per-node=2 tutti pool -q --jobs jobs | tr -s a-f`).
		Succeeds().PrintsLines("a", "b", "c", "d", "e", "f")
}
