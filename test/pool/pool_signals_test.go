package pool

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestAPoolOnATerminalPassesOnASignalThatNoKeySent(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	screen := s.Terminal()
	screen.Press("tutti pool sh -c 'echo pool $PPID.; exec sleep 1000'; echo status $?\n")

	Must(t, syscall.Kill(Number(t, screen.AwaitOutput(`pool (\d+)\.`, 1)[0][1]), syscall.SIGINT))
	screen.AwaitOutput("status 130", 1)
}

func TestAPoolThatIsStoppedByKillStopsItsJobs(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("app", "#!/bin/sh\necho pid $$.\nread word <go\n")
	screen := s.Terminal()
	screen.Press("mkfifo go; tutti pool sh -c 'echo pool $PPID.; tutti -n 1 ./app; exit'\n")
	pool, ranks := screen.AwaitOutput(`pool (\d+)\.`, 1)[0][1], screen.AwaitOutput(`pid (\d+)\.`, 1)

	s.Run("kill -TSTP %s", pool).Succeeds()
	screen.AwaitOutput(`Stopped +tutti`, 1)
	s.AwaitStopped(ranks)
	s.Run("kill -CONT %s; echo >go", pool).Succeeds()
	Await(t, "the pool's end", func() bool { return s.Run("grep -q 'State:.[^Z]' /proc/%s/status", pool).Status != 0 })
}

func TestAPoolHearsASignalWhileItAsksSlurm(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=localhost", "SLURM_JOB_NUM_NODES=1",
		"SLURM_TASKS_PER_NODE=1", "SLURM_JOB_CPUS_PER_NODE=1")
	// This squeue answers only a pool that has not ended it, and so tells of one that waits on.
	for _, name := range []string{"squeue", "sinfo", "scontrol", "srun"} {
		s.Write("bin/"+name, "#!/bin/sh\ntouch asked; sleep 10; touch answered\n")
	}
	pool := s.Start("PATH=$PWD/bin:$PATH exec tutti pool true")
	Await(t, "the question", func() bool { return s.Has("asked") })

	pool.Signal(syscall.SIGTERM)
	pool.Wait().Exits(143).Says("^interrupted by SIGTERM$")
	s.Run("ls").Prints("asked\nbin\n")
	s.AwaitNothingLeft()
}

// The signals are such that the kernel does not merge two.
func TestTheJobsOfAFileGetEachOfSlurmsSignalsOnce(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("jobs", "-n 4 "+CountingProgram(t)+"\n")
	j := s.Submit("", "exec tutti pool --jobs ../jobs")
	j.AwaitNote("ready")

	s.Run("scancel --full -s 40 %s", j.ID).Succeeds()
	j.AwaitNote("40")
	s.Run("scancel --batch -s 41 %s", j.ID).Succeeds()
	j.AwaitNote("41")
	j.Finish()
	for rank, got := range j.Notes() {
		if want := "signal 40 signal 41 "; got != want {
			t.Errorf("rank %d got %q, want %q", rank, got, want)
		}
	}
}

func TestCtrlCEndsABashScriptThatWaitsForALaunch(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"bash jobs", "--jobs jobs"} {
		s := NewShell(t, "SHELL=/bin/bash")
		s.Write("jobs", "tutti -n 1 sh -c 'echo ready; exec sleep 1000'; touch next\n")
		screen := s.Terminal()
		screen.Press("tutti pool " + way + "; echo status $?\n")
		screen.AwaitOutput("ready", 1)

		screen.Press("\x03")
		screen.AwaitOutput(`status \d+`, 1)
		if s.Has("next") {
			t.Errorf("tutti pool %s: the script has gone on to its next command", way)
		}
		screen.AwaitOutput("status 130", 1)
	}
}
