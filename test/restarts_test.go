package test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/sys/proc"
)

func TestAFailedJobStartsAgain(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	// Each attempt that fails leaves a process behind, and looks for that of the one before.
	s.write("app", `#!/bin/sh
[ $TUTTI_RANK = 0 ] || exit 0
kill -0 $(cat pid 2>/dev/null) 2>/dev/null && echo left
[ $TUTTI_RESTART_COUNT = $1 ] || { sleep 9999 >/dev/null 2>&1 & echo $! >pid; }
echo $TUTTI_RESTART_COUNT $(cat)
exit $((TUTTI_RESTART_COUNT < $1 ? 3 + TUTTI_RESTART_COUNT : 0))
`)
	s.write("input", "skipped\nmesh\n")
	s.run("{ read line; tutti --max-restarts 5 --report r.json --output-filename out -n 2 ./app 2; } <input").
		exits(0).prints("0 mesh\n1 mesh\n2 mesh\n").
		says(`^rank 0 .* exited with status 3 .*; restart 1 of 5$`, `status 4 .*; restart 2 of 5$`)
	s.run("cat out/1/rank.0/stdout").prints("0 mesh\n1 mesh\n2 mesh\n")

	var report struct {
		Status   int
		Attempts []struct {
			Status int
			Cause  struct{ Kind string }
		}
	}
	must(t, json.Unmarshal([]byte(s.run("cat r.json").stdout), &report))
	if got := fmt.Sprint(report); got != "{0 [{3 {exit}} {4 {exit}} {0 {}}]}" {
		t.Errorf("the report has %s", got)
	}
	s.run("tutti --max-restarts 1 -n 1 ./app 9").exits(4).prints("0\n1\n").says("restart 1 of 1$", `status 4 \(.*\)$`)
}

func TestSomeFailuresAreNeverRetried(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const launch = "exec tutti --max-restarts 999 "
	s.run(launch + "./absent").exits(127).says("cannot find")
	s.run(launch + "-n 1 sh -c ./absent").exits(127).says("exited with status 127")
	s.run(launch+"-host localhost:1 -n 2 true").exits(125).says("do not fit", "")
	s.run(launch+"--idle-timeout 0.2 -n 1 sleep 9999").exits(124).says("wrote nothing", "stopped")
	s.run(launch + "--timeout 2 -n 1 false").exits(124).mentions("restart 1 of").mentions("time limit of 2s")

	// The signal comes in an attempt, as it ends or between two, as the machine has it.
	for attempts := 1; attempts <= 3; attempts++ {
		job := s.start(launch + "-n 1 sh -c 'echo ran; exit 1'")
		job.awaitOutput("ran", attempts)
		ended := job.interrupt()
		ended.check(ended.status == 143 || ended.status == 1, "the status of the signal, or of the attempt that it met")
	}
}

// mover shows each rank's node, and in the first attempt waits to be killed.
const mover = `sh -c 'echo $TUTTI_RESTART_COUNT $TUTTI_RANK $(hostname) $PPID; [ $TUTTI_RESTART_COUNT != 0 ] || exec sleep 9999'`

// agentOn waits for the first attempt's ranks, and returns the agent of a host.
func agentOn(r *running, host string, ranks int) int {
	r.t.Helper()
	r.awaitOutput(`(?m)^0 \d+ \S+ \d+$`, ranks)
	return number(r.t, r.awaitOutput(`(?m)^0 \d+ `+host+` (\d+)$`, 1)[0][1])
}

func restartedOn(r result, hosts ...string) result {
	r.t.Helper()
	for rank, host := range hosts {
		r.shows(fmt.Sprintf("^1 %d %s ", rank, host))
	}
	return r.exits(0)
}

func TestASpareTakesOverALostNode(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 5).with("TUTTI_OVERSUBSCRIBE=0")
	const launch = "tutti --max-restarts 1 --node-timeout 4 "

	// n3 is reached through n2, and the first spare is down.
	job := s.start(launch + "--fan-out 1 -host n1:2,n2:2,n3:1,ghost:2,n4:1,n5:2 -n 5 " + mover)
	must(t, syscall.Kill(agentOn(job, "n2", 5), syscall.SIGKILL))
	restartedOn(job.wait(), "n1", "n1", "n5", "n5", "n3").says("^lost n2: .*; restart 1 of 1, without n2$", "ghost.*restarting without it$")

	job = s.start(launch + "-host n1:1,n2:1 " + mover)
	must(t, syscall.Kill(agentOn(job, "n1", 2), syscall.SIGKILL))
	job.wait().exits(125).says("^lost n1", "^too few nodes are left to restart: .* 1 rank of n1$", "spares")

	job = s.start(launch + "--fan-out 1 -host n1:1,n2:1,n3:1 -n 2 " + mover)
	agentOn(job, "n1", 2)
	restore := s.drop("n1", "")
	restartedOn(job.wait(), "n3", "n2").says("^lost n1: .*without n1$", "^waiting .* before restarting")
	restore()
	s.awaitNothingLeft()
}

func TestASlurmJobRestartsWithoutItsFailedNode(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 4)
	job := s.start("salloc -Q --no-kill -N 4 --ntasks-per-node 1 tutti --max-restarts 1 -n 2 " + mover)
	agentOn(job, "n2", 2)
	s.run("scontrol update NodeName=n3,n2 State=DOWN Reason=test").succeeds()
	restartedOn(job.wait(), "n1", "n4").says("n2.*; restart 1 of 1, without n2$")

	job = s.start("salloc -Q -w n1 -n 1 tutti --max-restarts 9 " + mover)
	agentOn(job, "n1", 1)
	s.run("scancel $(squeue -h -t running -o %i).0").succeeds()
	job.wait().exits(125).mentions("^tutti: the Slurm job or its step was cancelled$").shows(`\A0 0 n1 \d+\n\z`)
	s.run("tutti -host n1,n2 true").succeeds() // which removes the files of the steps that Slurm has killed
	s.run("srun -Q -w n1 -n 1 tutti --max-restarts 1 true").exits(125).mentions("without srun")
}

func TestAJobRestartsInAPool(t *testing.T) {
	t.Parallel()
	p := newCluster(t, 3).openPool(overSSH.pool(3))
	p.run(`tutti --max-restarts 1 -n 2 sh -c '[ $TUTTI_RESTART_COUNT = 1 ]'`).exits(0).says("restart 1 of 1$")

	job := p.start("tutti --max-restarts 1 -n 4 " + mover)
	agent, _ := proc.Inspect(agentOn(job, "n1", 4))
	keeper, _ := proc.Inspect(agent.Parent)
	must(t, syscall.Kill(keeper.Parent, syscall.SIGKILL)) // the pool's daemon
	restartedOn(job.wait(), "n3", "n3", "n2", "n2").says("^lost n1: .*without n1$")
	p.awaitStatus("0 running, 0 waiting, 4 of 4 cores idle")
	p.close().exits(0)
}

func answerOf(r result) string { return regexp.MustCompile(`answer \d+`).FindString(r.stdout) }

func TestASolverThatIsKilledGetsTheSameAnswer(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), l.build(t, "heat")
		want := answerOf(s.run("tutti -n 3 %s 600 && rm heat.*", program).succeeds().shows("^answer"))

		// It is too slow to end before its last kill, and quick after that.
		const kills = 3
		job := s.start(`tutti --max-restarts %d -n 3 sh -c 'exec %s 600 $((TUTTI_RESTART_COUNT < %[1]d ? 20000 : 0))'`, kills, program)
		random := rand.New(rand.NewPCG(*soakSeed, 0))
		for kill := 1; kill <= kills; kill++ {
			job.awaitOutput("from step", kill)
			await(t, "a checkpoint", func() bool { return kill < kills || s.has("heat.0.1") && s.has("heat.1.1") && s.has("heat.2.1") })
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
			must(t, syscall.Kill(pick(random, processesCalled(s, "heat.")...), syscall.SIGKILL))
		}
		ended := job.wait().exits(0).shows(`^from step [1-9]`)
		ended.check(answerOf(ended) == want, "%s", want)
	})
}

func (s *shell) has(name string) bool {
	_, err := os.Stat(s.dir + "/" + name)
	return err == nil
}

// processesCalled lists the shell's processes whose names start so.
func processesCalled(s *shell, prefix string) (pids []int) {
	for _, pid := range s.processes() {
		if info, _ := proc.Inspect(pid); strings.HasPrefix(info.Name, prefix) {
			pids = append(pids, pid)
		}
	}
	return pids
}
