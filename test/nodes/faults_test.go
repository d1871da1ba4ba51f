package nodes

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	. "tutti/test/harness"
)

// idleJob starts two MPI ranks on each of two nodes, and returns the launcher's pid and that of n2's agent.
func idleJob(s *Shell, via Transport, l Library, flags string) (job *Running, launcher, agent int) {
	job = s.With(QuickInit...).Start(via.Tutti(2, "%s %s idle", flags, l.Program(s.T)))
	job.AwaitOutput("ready", 4)
	return job, ChildNamed(s.T, job.Cmd.Process.Pid, "tutti"), Number(s.T, job.AwaitOutput(`ready 3 pid \d+ agent (\d+)`, 1)[0][1])
}

func TestRemoteRankFails(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		s = s.With(QuickInit...)
		for _, l := range MainLibraries {
			run := func(how string) Result { return s.Run(via.Tutti(2, "%s fail %s", l.Program(t), how)) }
			run("segv").Exits(139).Says("^rank 3 on n2 was killed by SIGSEGV", "^stopped the other 3 ranks$")
			run("exit 0").Exits(1).Says("^rank 3 on n2 exited without calling MPI_Finalize", "stopped")
			run("abort 42").Exits(42).Says("^rank 3 on n2 called MPI_Abort with code 42", "stopped")
			s.AwaitNothingLeft()
		}
	})
}

func TestKilledProcesses(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		type victims struct{ launcher, agent, keeper, carrier int }
		carrier := map[Transport]string{OverSSH: "ssh", Salloc: "srun"}[via]
		for i, c := range []struct {
			name    string
			victim  func(victims) int
			signal  syscall.Signal
			status  int
			message string
		}{
			{"Ctrl-C", func(v victims) int { return v.launcher }, syscall.SIGINT, 130, "^interrupted by SIGINT$"},
			{"launcher", func(v victims) int { return v.launcher }, syscall.SIGKILL, 0, ""},
			{"agent", func(v victims) int { return v.agent }, syscall.SIGKILL, 125, "^lost n2: tutti's agent was killed by SIGKILL$"},
			{"keeper", func(v victims) int { return v.keeper }, syscall.SIGKILL, 125, "^lost n2: tutti's keeper was killed$"},
			{carrier, func(v victims) int { return v.carrier }, syscall.SIGKILL, 125, "^lost n.*: .*" + carrier + " was killed by SIGKILL$"},
		} {
			t.Run(c.name, func(t *testing.T) {
				s := s.In(t)
				job, launcher, agent := idleJob(s, via, MainLibraries[i%3], "")
				Must(t, syscall.Kill(c.victim(victims{launcher, agent, ParentOf(t, agent), ChildNamed(t, launcher, carrier)}), c.signal))
				if r := job.Wait(); c.message != "" {
					r.Exits(c.status).Mentions("^tutti: " + c.message[1:])
				}
				s.AwaitNothingLeft()
			})
		}
	})
}

// A stopped agent stands for one that Slurm kills before it can speak.
func TestSlurmsWordNamesAKilledKeeper(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	job, _, agent := idleJob(s, Salloc, MPICH5, "")
	Must(t, syscall.Kill(agent, syscall.SIGSTOP))
	Must(t, syscall.Kill(ParentOf(t, agent), syscall.SIGKILL))
	job.Wait().Exits(125).Mentions("^tutti: lost n2: tutti's keeper was killed$")
}

func TestRemoteRanksIgnoreSIGTERM(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		job := s.Start(via.Tutti(2, `--grace 0.3 sh -c 'trap "" TERM; echo ready; sleep 1000'`))
		job.AwaitOutput("ready", 4)
		Must(t, syscall.Kill(ChildNamed(t, job.Cmd.Process.Pid, "tutti"), syscall.SIGTERM))
		job.Wait().Exits(143).Says("interrupted by SIGTERM", "killed 4 ranks")
	})
}

func TestRemoteGrandchildren(t *testing.T) {
	ForTransports(t, 2, func(_ *testing.T, s *Shell, via Transport) {
		s.Run(via.Tutti(2, "sh -c 'setsid sleep 1000 >&- 2>&- <&- &'")).Succeeds()
		s.Run(via.Tutti(2, "sh -c 'setsid sleep 1000 &'")).Exits(0).Mentions("warning: killed sleep on n2")
		s.ExpectNothingLeft()
	})
}

func TestOneNodeLacksTheProgramOrDirectory(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		s.On("n1").Run("mkdir /run/only; cp %s/%s /run/only/app", BinDir, OpenMPI4.Program(t)).Succeeds()
		s.Run(via.Tutti(2, "/run/only/app hello")).Exits(127).Says("^cannot find /run/only/app on n2$")
		s.Run(via.Tutti(2, "-wdir /run/only sleep 1000")).Exits(125).Says("^cannot enter the directory /run/only on n2", "-wdir")
	})
}

func TestHostIsDownOrRefuses(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Run("tutti -host n1,ghost true").Exits(125).Says("^cannot reach ghost: .*No route to host", "`ssh ghost true`")
	s.Run("tutti --fan-out 1 -host n1,nobody@n2 true").Exits(125).Says("^cannot reach n2: .*Permission denied", "without a prompt")
	s.Drop("n2", "")
	s.Run("tutti --node-timeout 2 -host n2 true").Exits(125).Says("^cannot reach n2: no answer for 2s", "ssh n2")
}

func TestNodeDropsPacketsAtLaunchUnderSlurm(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	job := s.Start("exec salloc -Q -N 2 -n 2 sh -c 'echo granted; read go; tutti --node-timeout 3 true </dev/null; echo status $?; read go'")
	job.AwaitOutput("granted", 1)
	restore := s.Drop("n2", "")
	job.Press("\n")
	job.AwaitOutput("status 125", 1)
	restore()
	job.Press("\n")
	job.Wait().Says("^srun could not start tutti on n2: no answer for 3s")
}

func TestPartition(t *testing.T) {
	ForTransports(t, 2, func(_ *testing.T, s *Shell, via Transport) {
		job, _, _ := idleJob(s, via, MPICH5, "--node-timeout 3")
		restore := s.Drop("n2", "")
		defer restore()
		s.On("n2").Run("nft 'add chain inet cut out { type filter hook output priority 0; }; add rule inet cut out oif eth0 drop'").Succeeds()
		job.Wait().Exits(125).Says(`^lost n2: no answer for 3s \(--node-timeout\)$`, "^stopped 2 ranks$")
		// The node that was cut off cleans up by itself, while it still is.
		s.AwaitNothingLeft()
	})
}

func TestSlurmJobIsCancelled(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	for _, target := range []string{"", ".0"} { // Slurm signals a job's processes, and kills a step's
		job, _, _ := idleJob(s, Salloc, OpenMPI4, "")
		s.Run("scancel $(squeue -h -t running -o %%i)%s", target).Succeeds()
		r := job.Wait().Mentions("^tutti: .*(cancel|interrupted)")
		r.Check(r.Status != 0, "a failure")
		s.AwaitNothingLeft()
	}
	s.Write("job.sh", fmt.Sprintf("#!/bin/sh\nexec tutti %s idle\n", MPICH5.Program(t)))
	s.Run(`id=$(sbatch --parsable -N 2 -n 4 -o out job.sh); until [ "$(grep -sc ready out)" = 4 ]; do sleep .05; done
		scancel $id; until grep -q 'tutti: the Slurm job .* was cancelled' out; do sleep .05; done`).Succeeds()
}

func TestSuspendedLauncherLosesNothing(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3)
	s.Write("app", "#!/bin/sh\necho ready\nuntil [ -e go ]; do sleep .05; done\necho done\n")
	for round, prefix := range []string{"tutti -host 'n[1-3]'", "tutti"} {
		screen := s.Terminal()
		if round == 1 {
			screen.Press("rm go; salloc -Q -N 3 -n 3 bash --norc -i\n")
			screen.AwaitOutput(`\$ `, 2)
		}
		screen.Press(prefix + " --fan-out 2 --node-timeout 2 ./app\n")
		screen.AwaitOutput("ready\r", 3)
		screen.Press("\x1a")
		screen.AwaitOutput("Stopped", 1)
		time.Sleep(4 * time.Second) // twice the timeout
		screen.Press("touch go; fg; echo status $?\n")
		screen.AwaitOutput("done\r", 3)
		screen.AwaitOutput("status 0", 1)
		if round == 1 {
			screen.Press("exit\n")
			screen.AwaitOutput(`status 0(?s:.*)exit(?s:.*)\$ `, 1)
		}
	}
}

func TestEveryRemoteNodeHasAKeeper(t *testing.T) {
	ForTransports(t, 1, func(t *testing.T, s *Shell, via Transport) {
		// cat starts no process, and is treated like any other program all the same.
		job := s.Start(via.Tutti(1, "-n 1 cat /proc/self/status -"))
		agent := Number(t, job.AwaitOutput(`PPid:\s+(\d+)`, 1)[0][1])
		s.Run("tr '\\0' ' ' </proc/%d/cmdline", ParentOf(t, agent)).Shows("--internal-keeper")
		Must(t, job.Stdin.Close())
		job.Wait().Succeeds()
	})
}
