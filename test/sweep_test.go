package test

import (
	"syscall"
	"testing"
)

func TestAFileOfJobsResumesFromItsLog(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const sweep = "tutti pool --jobs jobs --log log "
	s.write("jobs", "\ufeff# a sweep\r\n-n 2 echo a\r\n\r\n-n 1 sh -c 'test -e cure'\r\n-n 1 printf 'b c'\r\n-n 1 printf 'b c'\r\n")
	s.run(sweep+"--retries 1").exits(1).printsLines("a", "a", "b c", "b c").
		mentions("^tutti: 3 of 4 jobs succeeded, 1 failed\ntutti: jobs:4: .*test -e cure.*: rank 0 on .* exited with status 1")
	s.run("wc -l <log; grep cure log").shows(`\A5\n`).
		shows(`^\{"version":1,"text":"-n 1 sh -c 'test -e cure'","line":4,"attempt":2,"status":1,"hosts":\["[^"]+"\],` +
			`"queued":"[^"]+","started":"[^"]+","ended":"[^"]+","cause":\{"kind":"exit","message":"rank 0 `)

	// The file is edited, and the log was cut off by a kill.
	s.write("jobs", "-n 1 printf 'b c'\n-n 1 sh -c 'test -e cure'\n-n 1 printf 'b c'\n-n 1 printf 'b c'\n-n 2 echo a\n")
	s.run(`touch cure; printf '{"version":1,"text":"-n 1 pr' >>log; ` + sweep).exits(0).prints("b c\n").
		says(`^5 of 5 jobs succeeded \(3 in an earlier run\)$`)
	s.run(sweep + `-q; wc -l <log; grep -c '^{"version":1,.*}$' log`).succeeds().prints("7\n7\n")
}

func TestABadFileOfJobsStartsNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("jobs", "-n 1 touch ran\n-n x true\n")
	s.run("tutti pool --jobs jobs --log log; echo $?; ls").prints("125\njobs\n").says("^jobs:2: -n: ")

	s.write("jobs", "-n 1 touch ran\n")
	s.run("tutti pool --jobs jobs --log jobs; echo $?; ls; cat jobs").prints("125\njobs\n-n 1 touch ran\n").
		says("its line 1 is no record", "")
}

func TestASweepStopsAtTooManyFailuresOrASignal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.onTwoCores()
	s.run("yes -- '-n 2 false' | head -200 >jobs; tutti pool --jobs jobs --log log --max-failures 2").exits(1).
		mentions(`^tutti: 0 of 200 jobs succeeded, 2 failed, 198 left to run`)

	s.run("yes -- '-n 2 yes' | head -200 >jobs; tutti pool --jobs jobs --retries 1 | head -1").prints("y\n").
		mentions(`^tutti: 0 of 200 jobs succeeded, 1 failed, 199 left to run\n.*: its output was no longer read$`)

	s.write("jobs", "-n 2 sh -c 'echo ready; exec sleep 1000'\n-n 1 echo never\n")
	sweep := s.start("exec tutti pool --jobs jobs --log second")
	sweep.awaitOutput("ready", 2)
	s.run("tutti pool --jobs jobs --log second").exits(125).says("another pool is writing it", "")
	sweep.signal(syscall.SIGINT)
	sweep.wait().exits(130).prints("ready\nready\n").mentions("1 left to run")
}

func TestASweepKeepsItsJobsLinesWhole(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("slow", "#!/bin/sh\nprintf $1; sleep .3; printf $1; head -c 200000 /dev/zero | tr '\\0' $1; echo\n")
	s.run(`for c in a b c d e f; do echo "-n 1 ./slow $c"; done >jobs
		salloc -Q -N 2 --ntasks-per-node=2 tutti pool --jobs jobs | tr -s a-f`).
		succeeds().printsLines("a", "b", "c", "d", "e", "f")
}
