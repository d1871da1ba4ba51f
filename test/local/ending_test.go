package local

import (
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestKeepGoingWaitsForASurvivorThatStillWorks(t *testing.T) {
	t.Parallel()
	NewShell(t, QuickInit...).
		Run("sleep 7 | tutti --keep-going --oversubscribe -n 3 sh -c '%s desert worked; exit'", MPICH4.Program(t)).
		Exits(7).Prints("worked\n").Mentions("waited in MPI_Finalize")
}

func TestAJobThatEndsWhileItsStacksAreReadHasReachedItsLimit(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("bin/py-spy", "#!/bin/sh\n: >traced; while kill -0 $5; do sleep .01; done\n")
	s.Write("app", "#!/usr/bin/python3\nimport os, time\nwhile not os.path.exists('traced'): time.sleep(.01)\n")

	s.Run("PATH=$PWD/bin:$PATH tutti --timeout 3 -n 1 ./app").Exits(124).Mentions("time limit of 3s")
	s.Run("test -e traced").Succeeds()
}

func TestAReaderThatNeverReadsCannotOutlastTheTimeLimit(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("mkfifo out; exec 3<>out; tutti --timeout 1 --grace 1 -n 1 yes >out").Exits(124).
		Mentions("^tutti: the job reached its time limit of 1s$").Mentions("^tutti: dropped the output")
	s.Run("exec 3<>out; tutti --timeout 1 --grace 1 -n 1 yes >out 2>&1").Exits(124)
}

func TestAReaderThatNeverReadsCannotOutlastASignal(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	job := s.Start(`mkfifo out; exec 3<>out 4>&1
		exec tutti --grace 1 -n 1 sh -c 'head -c 100000 /dev/zero; echo ready >&4; exec yes' >out`)
	job.AwaitOutput("ready", 1)
	job.Signal(syscall.SIGTERM)

	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$").Mentions("^tutti: dropped the output")
}

func TestSIGTERMEndsTheWaitForAReport(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	job := s.Start("mkfifo report; exec tutti --report report -n 1 echo done")
	job.AwaitOutput("done", 1)
	Await(t, "the agent to end", func() bool { return !isRunning(s, "--internal-agent") })
	job.Signal(syscall.SIGTERM)

	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$").Mentions("report .* was not written")
}

func TestAReportThatNobodyReadsCannotOutlastTheSignalThatEndedTheJob(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const rank = `trap "echo forwarded" HUP; echo ready; while :; do sleep 9999 & wait; done`
	job := s.Start("mkfifo report; exec tutti --grace 1 --forward-signals HUP --report report -n 1 sh -c '%s'", rank)
	job.AwaitOutput("ready", 1)

	// A signal that is only passed on must not hide the later one.
	job.Signal(syscall.SIGHUP)
	job.AwaitOutput("forwarded", 1)
	job.Signal(syscall.SIGTERM)

	job.Wait().Exits(143).Mentions("report .* was not written")
}

func TestASignalOfTorchrunsListLimitsTheWaitForAReportToo(t *testing.T) {
	t.Parallel()
	const flags = "--grace 1 --signals-to-handle SIGUSR1 --report report --no-python"
	job := NewShell(t).Start("mkfifo report; exec tutti %s sh -c 'echo ready; exec sleep 9999'", flags)
	job.AwaitOutput("ready", 1)
	job.Signal(syscall.SIGUSR1)

	job.Wait().Exits(138).Mentions("report .* was not written")
}

func isRunning(s *Shell, word string) bool {
	return strings.Contains(strings.Join(s.Leftovers(), " "), word)
}

func TestAStoppedLocalAgentIsNamed(t *testing.T) {
	t.Parallel()
	const silent = `^tutti: lost .*: no answer for 3s \(--node-timeout\)$`
	for name, c := range map[string]struct {
		flags, rank string
		status      int
		line        string
	}{
		"while ranks run":  {"", "sleep 1000", 125, silent},
		"at the last exit": {"", "true", 125, silent},
		"at the time limit": {
			"--timeout 2 --grace 0", "sleep 1000", 124, "^tutti: tutti's agent on .* stopped answering",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t)
			r := s.Run("tutti --node-timeout 3 %s -n 1 sh -c 'kill -STOP $PPID; exec %s'", c.flags, c.rank)

			r.Exits(c.status).Mentions(c.line)
			r.Check(!strings.Contains(r.Stderr, "survived"), "no rank to be blamed")
		})
	}
}

func TestAnAgentThatIsStuckInAFileSystemSaysWhere(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("cp /bin/true app; cp /bin/true interpreter").Succeeds()
	s.Write("script", "#!"+s.Dir+"/interpreter\n")
	s.Freeze("app")
	s.Freeze("interpreter")

	s.Run("tutti --node-timeout 3 -n 1 ./app").Exits(125).
		Says(`^lost .*: tutti's agent has been reading ./app for 3s \(--node-timeout\)$`, "file system")
	// With one processor, an exec that hangs would halt the whole agent.
	s.Run("GOMAXPROCS=1 tutti --node-timeout 3 -n 1 ./script").Exits(125).
		Mentions(`^tutti: lost .*: tutti's agent has been reading .*/interpreter for 3s`)
}

func TestSIGTERMEndsAStartThatIsStuck(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("cp /bin/true app").Succeeds()
	s.Freeze("app")

	job := s.Start("exec tutti -n 1 ./app")
	s.AwaitOpener("app")
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$")
}
