package test

import (
	"syscall"
	"testing"
)

// checkpointer appends its attempt's number to a shared file. The first attempt goes on until it is killed.
const checkpointer = `n=$(ls attempt.* 2>/dev/null | wc -l); touch attempt.$n; echo ready $n
i=0; while [ $n = 0 -o $i -lt 10 ]; do echo $n >>checkpoint; i=$((i + 1)); sleep 0.1; done`

// The network is cut, and the shared directory stays. ssh gives up long before the node does.
func TestTwoAttemptsNeverRunAtOnce(t *testing.T) {
	t.Parallel()
	const hosts = "--node-timeout 8 --ssh-args '-o ServerAliveInterval=1 -o ServerAliveCountMax=2' -host n1:1,n2:1"
	for name, launch := range map[string]string{
		"restart":           "tutti " + hosts + " --max-restarts 1 -n 1 sh app",
		"retry":             "tutti pool " + hosts + " --jobs jobs --retries 1",
		"restart in a pool": "tutti pool " + hosts + " tutti --max-restarts 1 -n 1 sh app",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newCluster(t, 2)
			s.write("app", checkpointer)
			s.write("jobs", "-n 1 sh app")
			job := s.start(launch)
			job.awaitOutput("ready 0", 1)

			restore := s.drop("n1", "")
			job.wait().exits(0).mentions("waiting .* until the ranks on n1 have surely been killed")
			restore()
			s.run("uniq checkpoint").prints("0\n1\n")
		})
	}
}

func TestAWrappersChildDiesWhenAgentAndKeeperAreKilledTogether(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("app", checkpointer)
	job := s.start("tutti --node-timeout 3 -host n1:1,n2:1 --max-restarts 1 -n 1 sh -c 'echo agent $PPID; sh app; :'")
	agent := number(t, job.awaitOutput(`agent (\d+)`, 1)[0][1])
	job.awaitOutput("ready 0", 1)

	keeper := parentOf(t, agent)
	must(t, syscall.Kill(keeper, syscall.SIGSTOP))
	must(t, syscall.Kill(agent, syscall.SIGKILL))
	must(t, syscall.Kill(keeper, syscall.SIGKILL))

	job.wait().exits(0)
	s.run("uniq checkpoint").prints("0\n1\n")
	s.run("tutti -host n1 -n 1 true").succeeds() // The next launch removes the files.
}

func TestARestartOutlastsAnAbsentController(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1, "TESTCLUSTER_CONF=MessageTimeout=2")
	job := s.start("salloc -Q --no-kill -w n1 -n 1 tutti --max-restarts 1 %s 2>&1", mover)
	agent := agentOn(job, "n1", 1)

	controller := number(t, s.run("scontrol show config | awk '/^SlurmctldPidFile/ { print $3 }' | xargs cat").stdout)
	must(t, syscall.Kill(controller, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(controller, syscall.SIGCONT) }()
	must(t, syscall.Kill(childNamed(t, agent, "sleep"), syscall.SIGKILL))
	job.awaitOutput("srun could not start tutti on n1: .*; trying again", 1)

	must(t, syscall.Kill(controller, syscall.SIGCONT))
	restartedOn(job.wait(), "n1")
}
