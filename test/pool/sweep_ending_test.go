package pool

import (
	"syscall"
	"testing"
	"time"

	"tutti/internal/signals"
	. "tutti/test/harness"
)

func TestAJobWhoseOutputWasLostHasFailed(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", "--report r.json -n 0 printf 42\n-n 0 printf 43\n-n 0 printf 44\n")

	s.Run("tutti pool --topology 'core:1 pu:1' --jobs jobs --log log >/dev/full").Exits(1).
		Mentions(`^tutti: 0 of 3 jobs succeeded, 1 failed, 2 left to run\n.*\n.*: cannot write the job's stdout`)
	s.Run("head -1 log; cat r.json").Shows(`"line":1,"attempt":1,"status":125,`).Shows(`^\{"version":1,"status":125,`)
	s.Run("tutti pool -q --topology 'core:1 pu:1' --jobs jobs --log log").Succeeds().PrintsLines("42", "43", "44")
}

func TestASweepHeedsASignalWhileNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	for name, streams := range map[string]string{"stdout": ">&3", "both": ">&3 2>&3"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t)
			// The pipe is full from the start, so the first job's write never returns.
			s.Write("jobs", "-n 1 --grace 1 sh -c 'touch up; exec yes'\n-n 1 sh -c 'printf x; touch done'\n")
			const fill = "mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null; "
			sweep := s.Start(fill+"exec tutti pool %s --jobs jobs --log log %s", fourCores, streams)
			Await(t, "both jobs", func() bool { return s.Has("up") && s.Has("done") })

			sweep.Signal(syscall.SIGTERM)
			sweep.Wait().Exits(143)
			s.Run(`wc -l <log; grep -c '"status":0' log`).Prints("2\n0\n")
		})
	}
}

func TestTheJobsOfAFileGetThePoolsSignals(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("app", `#!/bin/sh
for signal in USR1 WINCH INT TERM; do trap "echo $1 got $signal" $signal; done
echo ready
while :; do sleep 1000 & wait; done 2>/dev/null
`)
	s.Write("jobs", "-n 1 --grace 1000 ./app plain\n-n 1 --grace 1000 --forward-signals WINCH ./app asking\n")
	sweep := s.Start("exec tutti pool %s --jobs jobs", fourCores)
	sweep.AwaitOutput("ready", 2)

	sweep.Signal(syscall.SIGWINCH)
	sweep.AwaitOutput("asking got WINCH", 1)
	sweep.Signal(syscall.SIGUSR1)
	sweep.AwaitOutput("got USR1", 2)
	sweep.Signal(syscall.SIGINT)
	sweep.AwaitOutput("got INT", 2)
	time.Sleep(signals.RepeatWindow) // Until then a second signal counts as the same.
	sweep.Signal(syscall.SIGINT)
	sweep.Wait().Exits(130).PrintsLines("ready", "ready", "asking got WINCH",
		"plain got USR1", "asking got USR1", "plain got INT", "asking got INT")
}

func TestALineThatIsHeldAtItsStartGoesOnAsAdvised(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", "-n 1 --stop-in-init echo released\n")
	sweep := s.Start("exec tutti pool --jobs jobs 2>&1")

	advice := sweep.AwaitOutput("`(kill -CONT \\d+)`", 1)[0][1]
	s.Run(advice).Succeeds()
	sweep.Wait().Exits(0).Shows("^released$")
}

func TestASweepThatLosesItsLastNodeLeavesItsLinesToRun(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.Run(`yes -- "-n 1 sh -c 'echo \$PPID; exec sleep 1000'" | head -12 >jobs`)
	sweep := s.Start("exec tutti pool -host n1:1 --jobs jobs --log log --retries 1")
	agent := Number(t, sweep.AwaitOutput(`\d+\n`, 1)[0][0])

	Must(t, syscall.Kill(ParentOf(t, ParentOf(t, agent)), syscall.SIGKILL)) // the pool's daemon
	sweep.Wait().Exits(125).Mentions(`^tutti: 0 of 12 jobs succeeded, 12 left to run\ntutti: .*no node left: lost n1`)
	s.Run("wc -l <log").Prints("1\n")
}
