package recovery

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/sys/proc"
	. "tutti/test/harness"
)

func TestAFailedJobStartsAgain(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	// Each attempt that fails leaves a process behind, and looks for that of the one before.
	s.Write("app", `#!/bin/sh
[ $TUTTI_RANK = 0 ] || exit 0
kill -0 $(cat pid 2>/dev/null) 2>/dev/null && echo left
[ $TUTTI_RESTART_COUNT = $1 ] || { sleep 9999 >/dev/null 2>&1 & echo $! >pid; }
echo $TUTTI_RESTART_COUNT $(cat)
exit $((TUTTI_RESTART_COUNT < $1 ? 3 + TUTTI_RESTART_COUNT : 0))
`)
	s.Write("input", "skipped\nmesh\n")
	s.Run("{ read line; tutti --max-restarts 5 --report r.json --output-filename out -n 2 ./app 2; } <input").
		Exits(0).Prints("0 mesh\n1 mesh\n2 mesh\n").
		Says(`^rank 0 .* exited with status 3 .*; restart 1 of 5$`, `status 4 .*; restart 2 of 5$`)
	s.Run("cat out/1/rank.0/stdout").Prints("0 mesh\n1 mesh\n2 mesh\n")

	var report struct {
		Status   int
		Attempts []struct {
			Status int
			Cause  struct{ Kind string }
		}
	}
	Must(t, json.Unmarshal([]byte(s.Run("cat r.json").Stdout), &report))
	if got := fmt.Sprint(report); got != "{0 [{3 {exit}} {4 {exit}} {0 {}}]}" {
		t.Errorf("the report has %s", got)
	}
	s.Run("tutti --max-restarts 1 -n 1 ./app 9").Exits(4).Prints("0\n1\n").Says("restart 1 of 1$", `status 4 \(.*\)$`)
}

func TestAJobThatHangsShowsItsStacksAndStartsAgain(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("tutti --max-restarts 1 --idle-timeout 0.2 -n 1 sleep 9999").Exits(124).
		Says(`^the job wrote nothing for 200ms .*; restart 1 of 1$`, `^the job wrote nothing .*\)$`, "^stopped 1 rank$").
		Mentions(`(?s)^stacks:.*restart 1 of 1.*^stacks:`)
}

func TestSomeFailuresAreNeverRetried(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const launch = "exec tutti --max-restarts 999 "
	s.Run(launch + "./absent").Exits(127).Says("cannot find")
	s.Run(launch + "-n 1 sh -c ./absent").Exits(127).Says("exited with status 127")
	s.Run(launch+"-host localhost:1 -n 2 true").Exits(125).Says("do not fit", "")
	s.Run(launch + "--timeout 2 -n 1 false").Exits(124).Mentions("restart 1 of").Mentions("time limit of 2s")

	// The signal comes in an attempt, as it ends or between two, as the machine has it.
	for attempts := 1; attempts <= 3; attempts++ {
		job := s.Start(launch + "-n 1 sh -c 'echo ran; exit 1'")
		job.AwaitOutput("ran", attempts)
		ended := job.Interrupt()
		ended.Check(ended.Status == 143 || ended.Status == 1, "the status of the signal, or of the attempt that it met")
	}
}

// showNodeAndWait shows each rank's node, and in the first attempt waits to be killed.
const showNodeAndWait = `sh -c 'echo $TUTTI_RESTART_COUNT $TUTTI_RANK $(hostname) $PPID; [ $TUTTI_RESTART_COUNT != 0 ] || exec sleep 9999'`

// agentOn waits for the first attempt's ranks, and returns the agent of a host.
func agentOn(r *Running, host string, ranks int) int {
	r.T.Helper()
	r.AwaitOutput(`(?m)^0 \d+ \S+ \d+$`, ranks)
	return Number(r.T, r.AwaitOutput(`(?m)^0 \d+ `+host+` (\d+)$`, 1)[0][1])
}

func restartedOn(r Result, hosts ...string) Result {
	r.T.Helper()
	for rank, host := range hosts {
		r.Shows(fmt.Sprintf("^1 %d %s ", rank, host))
	}
	return r.Exits(0)
}

func TestASpareTakesOverALostNode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 5).With("TUTTI_OVERSUBSCRIBE=0")
	const launch = "tutti --max-restarts 1 --node-timeout 4 "

	// n3 is reached through n2, and the first spare is down.
	job := s.Start(launch + "--fan-out 1 -host n1:2,n2:2,n3:1,ghost:2,n4:1,n5:2 -n 5 " + showNodeAndWait)
	Must(t, syscall.Kill(agentOn(job, "n2", 5), syscall.SIGKILL))
	restartedOn(job.Wait(), "n1", "n1", "n5", "n5", "n3").Says("^lost n2: .*; restart 1 of 1, without n2$", "ghost.*restarting without it$")

	job = s.Start(launch + "-host n1:1,n2:1 " + showNodeAndWait)
	Must(t, syscall.Kill(agentOn(job, "n1", 2), syscall.SIGKILL))
	job.Wait().Exits(125).Says("^lost n1", "^too few nodes are left to restart: .* 1 rank of n1$", "spares")

	job = s.Start(launch + "--fan-out 1 -host n1:1,n2:1,n3:1 -n 2 " + showNodeAndWait)
	agentOn(job, "n1", 2)
	restore := s.Drop("n1", "")
	restartedOn(job.Wait(), "n3", "n2").Says("^lost n1: .*without n1$", "^waiting .* before restarting")
	restore()
	s.AwaitNothingLeft()
}

func TestASlurmJobRestartsWithoutItsFailedNode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 4)
	job := s.Start("salloc -Q --no-kill -N 4 --ntasks-per-node 1 tutti --max-restarts 1 -n 2 " + showNodeAndWait)
	agentOn(job, "n2", 2)
	s.Run("scontrol update NodeName=n3,n2 State=DOWN Reason=test").Succeeds()
	restartedOn(job.Wait(), "n1", "n4").Says("n2.*; restart 1 of 1, without n2$")

	job = s.Start("salloc -Q -w n1 -n 1 tutti --max-restarts 9 " + showNodeAndWait)
	agentOn(job, "n1", 1)
	s.Run("scancel $(squeue -h -t running -o %i).0").Succeeds()
	job.Wait().Exits(125).Mentions("^tutti: the Slurm job or its step was cancelled$").Shows(`\A0 0 n1 \d+\n\z`)
	s.Run("tutti -host n1,n2 true").Succeeds() // which removes the files of the steps that Slurm has killed
	s.Run("srun -Q -w n1 -n 1 tutti --max-restarts 1 true").Exits(125).Mentions("without srun")
}

func TestAJobRestartsInAPool(t *testing.T) {
	t.Parallel()
	p := NewCluster(t, 3).OpenPool(OverSSH.Pool(3))
	p.Run(`tutti --max-restarts 1 -n 2 sh -c '[ $TUTTI_RESTART_COUNT = 1 ]'`).Exits(0).Says("restart 1 of 1$")

	job := p.Start("tutti --max-restarts 1 -n 4 " + showNodeAndWait)
	agent, _ := proc.Inspect(agentOn(job, "n1", 4))
	keeper, _ := proc.Inspect(agent.Parent)
	Must(t, syscall.Kill(keeper.Parent, syscall.SIGKILL)) // the pool's daemon
	restartedOn(job.Wait(), "n3", "n3", "n2", "n2").Says("^lost n1: .*without n1$")
	p.AwaitStatus("0 running, 0 waiting, 4 of 4 cores idle")
	p.Close().Exits(0)
}

func answerOf(r Result) string { return regexp.MustCompile(`answer \d+`).FindString(r.Stdout) }

func TestASolverThatIsKilledGetsTheSameAnswer(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), l.Build(t, "heat")
		want := answerOf(s.Run("tutti -n 3 %s 600 && rm heat.*", program).Succeeds().Shows("^answer"))

		// It is too slow to end before its last kill, and quick after that.
		const kills = 3
		job := s.Start(`tutti --max-restarts %d -n 3 sh -c 'exec %s 600 $((TUTTI_RESTART_COUNT < %[1]d ? 20000 : 0))'`, kills, program)
		random := rand.New(rand.NewPCG(*Seed, 0))
		for kill := 1; kill <= kills; kill++ {
			job.AwaitOutput("from step", kill)
			Await(t, "a checkpoint", func() bool { return kill < kills || s.Has("heat.0.1") && s.Has("heat.1.1") && s.Has("heat.2.1") })
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
			Must(t, syscall.Kill(Pick(random, processesCalled(s, "heat.")...), syscall.SIGKILL))
		}
		ended := job.Wait().Exits(0).Shows(`^from step [1-9]`)
		ended.Check(answerOf(ended) == want, "%s", want)
	})
}

// processesCalled lists the shell's processes whose names start so.
func processesCalled(s *Shell, prefix string) (pids []int) {
	for _, pid := range s.Processes() {
		if info, _ := proc.Inspect(pid); strings.HasPrefix(info.Name, prefix) {
			pids = append(pids, pid)
		}
	}
	return pids
}
