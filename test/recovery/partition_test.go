package recovery

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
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
			s := NewCluster(t, 2)
			s.Write("app", checkpointer)
			s.Write("jobs", "-n 1 sh app")
			job := s.Start(launch)
			job.AwaitOutput("ready 0", 1)

			restore := s.Drop("n1", "")
			job.Wait().Exits(0).Mentions("waiting .* until the ranks on n1 have surely been killed")
			restore()
			s.Run("uniq checkpoint").Prints("0\n1\n")
		})
	}
}

func TestAWrappersChildDiesWhenAgentAndKeeperAreKilledTogether(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("app", checkpointer)
	job := s.Start("tutti --node-timeout 3 -host n1:1,n2:1 --max-restarts 1 -n 1 sh -c 'echo agent $PPID; sh app; :'")
	agent := Number(t, job.AwaitOutput(`agent (\d+)`, 1)[0][1])
	job.AwaitOutput("ready 0", 1)

	keeper := ParentOf(t, agent)
	Must(t, syscall.Kill(keeper, syscall.SIGSTOP))
	Must(t, syscall.Kill(agent, syscall.SIGKILL))
	Must(t, syscall.Kill(keeper, syscall.SIGKILL))

	job.Wait().Exits(0)
	s.Run("uniq checkpoint").Prints("0\n1\n")
	s.Run("tutti -host n1 -n 1 true").Succeeds() // The next launch removes the files.
}

func TestARestartOutlastsAnAbsentController(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1, "TESTCLUSTER_CONF=MessageTimeout=2")
	job := s.Start("salloc -Q --no-kill -w n1 -n 1 tutti --max-restarts 1 %s 2>&1", showNodeAndWait)
	agent := agentOn(job, "n1", 1)

	controller := Number(t, s.Run("scontrol show config | awk '/^SlurmctldPidFile/ { print $3 }' | xargs cat").Stdout)
	Must(t, syscall.Kill(controller, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(controller, syscall.SIGCONT) }()
	Must(t, syscall.Kill(ChildNamed(t, agent, "sleep"), syscall.SIGKILL))
	job.AwaitOutput("srun could not start tutti on n1: .*; trying again", 1)

	Must(t, syscall.Kill(controller, syscall.SIGCONT))
	restartedOn(job.Wait(), "n1")
}
