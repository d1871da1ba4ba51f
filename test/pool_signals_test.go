package test

import (
	"syscall"
	"testing"
)

func TestAPoolOnATerminalPassesOnASignalThatNoKeySent(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	screen := s.terminal()
	screen.press("tutti pool sh -c 'echo pool $PPID.; exec sleep 1000'; echo status $?\n")

	must(t, syscall.Kill(number(t, screen.awaitOutput(`pool (\d+)\.`, 1)[0][1]), syscall.SIGINT))
	screen.awaitOutput("status 130", 1)
}

func TestAPoolThatIsStoppedByKillStopsItsJobs(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("app", "#!/bin/sh\necho pid $$.\nread word <go\n")
	screen := s.terminal()
	screen.press("mkfifo go; tutti pool sh -c 'echo pool $PPID.; tutti -n 1 ./app; exit'\n")
	pool, ranks := screen.awaitOutput(`pool (\d+)\.`, 1)[0][1], screen.awaitOutput(`pid (\d+)\.`, 1)

	s.run("kill -TSTP %s", pool).succeeds()
	screen.awaitOutput(`Stopped +tutti`, 1)
	s.awaitStopped(ranks)
	s.run("kill -CONT %s; echo >go", pool).succeeds()
	await(t, "the pool's end", func() bool { return s.run("grep -q 'State:.[^Z]' /proc/%s/status", pool).status != 0 })
}

func TestAPoolHearsASignalWhileItAsksSlurm(t *testing.T) {
	t.Parallel()
	s := newShell(t, "SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=localhost", "SLURM_JOB_NUM_NODES=1",
		"SLURM_TASKS_PER_NODE=1", "SLURM_JOB_CPUS_PER_NODE=1")
	// This squeue answers only a pool that has not ended it, and so tells of one that waits on.
	for _, name := range []string{"squeue", "sinfo", "scontrol", "srun"} {
		s.write("bin/"+name, "#!/bin/sh\ntouch asked; sleep 10; touch answered\n")
	}
	pool := s.start("PATH=$PWD/bin:$PATH exec tutti pool true")
	await(t, "the question", func() bool { return s.has("asked") })

	pool.signal(syscall.SIGTERM)
	pool.wait().exits(143).says("^interrupted by SIGTERM$")
	s.run("ls").prints("asked\nbin\n")
	s.awaitNothingLeft()
}

// The signals are such that the kernel does not merge two.
func TestTheJobsOfAFileGetEachOfSlurmsSignalsOnce(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("jobs", "-n 4 "+tallyProgram(t)+"\n")
	j := s.submit("", "exec tutti pool --jobs ../jobs")
	j.awaitNote("ready")

	s.run("scancel --full -s 40 %s", j.id).succeeds()
	j.awaitNote("40")
	s.run("scancel --batch -s 41 %s", j.id).succeeds()
	j.awaitNote("41")
	j.finish()
	for rank, got := range j.notes() {
		if want := "signal 40 signal 41 "; got != want {
			t.Errorf("rank %d got %q, want %q", rank, got, want)
		}
	}
}
