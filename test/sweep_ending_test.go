package test

import (
	"syscall"
	"testing"
)

func TestAJobWhoseOutputWasLostHasFailed(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("jobs", "--report r.json -n 0 printf 42\n-n 0 printf 43\n-n 0 printf 44\n")

	s.run("tutti pool --topology 'core:1 pu:1' --jobs jobs --log log >/dev/full").exits(1).
		mentions(`^tutti: 0 of 3 jobs succeeded, 1 failed, 2 left to run\n.*: cannot write the job's stdout`)
	s.run("head -1 log; cat r.json").shows(`"line":1,"attempt":1,"status":125,`).shows(`^\{"version":1,"status":125,`)
	s.run("tutti pool --topology 'core:1 pu:1' --jobs jobs --log log").succeeds().printsLines("42", "43", "44")
}

func TestASweepHeedsASignalWhileNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	for name, streams := range map[string]string{"stdout": ">&3", "both": ">&3 2>&3"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			// The pipe is full from the start, so the first job's write never returns.
			s.write("jobs", "-n 1 --grace 1 sh -c 'touch up; exec yes'\n-n 1 sh -c 'printf x; touch done'\n")
			const fill = "mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null; "
			sweep := s.start(fill+"exec tutti pool %s --jobs jobs --log log %s", fourCores, streams)
			await(t, "both jobs", func() bool { return s.has("up") && s.has("done") })

			sweep.signal(syscall.SIGTERM)
			sweep.wait().exits(143)
			s.run(`wc -l <log; grep -c '"status":0' log`).prints("2\n0\n")
		})
	}
}

func TestTheJobsOfAFileGetThePoolsSignals(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("app", `#!/bin/sh
for signal in USR1 WINCH INT TERM; do trap "echo $1 got $signal" $signal; done
echo ready
while :; do sleep 1000 & wait; done 2>/dev/null
`)
	s.write("jobs", "-n 1 --grace 1000 ./app plain\n-n 1 --grace 1000 --forward-signals WINCH ./app asking\n")
	sweep := s.start("exec tutti pool %s --jobs jobs", fourCores)
	sweep.awaitOutput("ready", 2)

	sweep.signal(syscall.SIGWINCH)
	sweep.awaitOutput("asking got WINCH", 1)
	sweep.signal(syscall.SIGUSR1)
	sweep.awaitOutput("got USR1", 2)
	sweep.signal(syscall.SIGINT)
	sweep.awaitOutput("got INT", 2)
	sweep.signal(syscall.SIGINT)
	sweep.wait().exits(130).printsLines("ready", "ready", "asking got WINCH",
		"plain got USR1", "asking got USR1", "plain got INT", "asking got INT")
}

func TestALineThatIsHeldAtItsStartGoesOnAsAdvised(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("jobs", "-n 1 --stop-in-init echo released\n")
	sweep := s.start("exec tutti pool --jobs jobs 2>&1")

	advice := sweep.awaitOutput("`(kill -CONT \\d+)`", 1)[0][1]
	s.run(advice).succeeds()
	sweep.wait().exits(0).shows("^released$")
}

func TestASweepThatLosesItsLastNodeLeavesItsLinesToRun(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1)
	s.run(`yes -- "-n 1 sh -c 'echo \$PPID; exec sleep 1000'" | head -12 >jobs`)
	sweep := s.start("exec tutti pool -host n1:1 --jobs jobs --log log --retries 1")
	agent := number(t, sweep.awaitOutput(`\d+\n`, 1)[0][0])

	must(t, syscall.Kill(parentOf(t, parentOf(t, agent)), syscall.SIGKILL)) // the pool's daemon
	sweep.wait().exits(125).mentions(`^tutti: 0 of 12 jobs succeeded, 12 left to run\ntutti: .*no node left: lost n1`)
	s.run("wc -l <log").prints("1\n")
}
