package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/signals/echo"
	"tutti/internal/sys/proc"
)

func TestSignalsAreForwarded(t *testing.T) {
	t.Parallel()
	job := newShell(t).start(`exec tutti --oversubscribe -n 2 sh -c 'trap "echo got; exit 0" USR1; echo ready; while :; do sleep .05; done 2>/dev/null'`)
	job.awaitOutput("ready", 2)
	job.signal(syscall.SIGUSR1)
	job.wait().succeeds().printsLines("ready", "ready", "got", "got")
}

// open-mpi/ompi#12149
func TestGraceToCheckpoint(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.write("app", "#!/bin/sh\ntrap 'sleep 3; echo saved; exit 0' TERM\necho ready\nwhile :; do sleep .05; done\n")
	// A rank that dies at once does not cut the others short, nor a wrapper the program under it.
	for _, command := range []string{"-n 1 ./app : -n 1 sleep 1000", "-n 1 sh -c './app; echo never'"} {
		job := s.start("exec tutti " + command)
		job.awaitOutput("ready", 1)
		job.signal(syscall.SIGTERM)
		job.wait().exits(143).prints("ready\nsaved\n").says("^interrupted by SIGTERM$", "^stopped ")
	}
}

func TestRanksThatIgnoreTheSignal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	// It takes a moment to answer, as a person does: signals within 10 ms count as one.
	s.write("app", "#!/bin/sh\ntrap 'sleep .1; echo ignored' INT TERM\necho ready\nwhile :; do sleep .05; done\n")
	job := s.start("exec tutti -n 1 --grace 0.2 ./app")
	job.awaitOutput("ready", 1)
	job.signal(syscall.SIGTERM)
	job.wait().exits(143).says("interrupted", "killed 1 rank .* --grace")

	job = s.start("exec tutti -n 1 --grace 1000 ./app")
	job.awaitOutput("ready", 1)
	job.signal(syscall.SIGINT)
	job.awaitOutput("ignored", 1)
	job.signal(syscall.SIGINT)
	job.wait().exits(130)
}

func TestASignalWhileTheSchedulerIsAskedIsNamed(t *testing.T) {
	t.Parallel()
	s := newShell(t, "SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=localhost", "SLURM_TASKS_PER_NODE=1")
	s.write("slow/squeue", "#!/bin/sh\ntouch asked\nexec sleep 1000\n")
	job := s.start("PATH=$PWD/slow:$PATH exec tutti true")
	await(t, "the question", func() bool { return s.run("test -e asked").status == 0 })
	job.signal(syscall.SIGTERM)
	job.wait().exits(143).says("^interrupted by SIGTERM$")
}

func TestNohup(t *testing.T) {
	t.Parallel()
	job := newShell(t).start(`exec nohup tutti -n 1 sh -c 'echo ready; read x; echo $x'`)
	job.awaitOutput("ready", 1)
	job.signal(syscall.SIGHUP)
	_, err := fmt.Fprintln(job.stdin, "alive")
	must(t, err)
	job.wait().succeeds().prints("ready\nalive\n")
}

// open-mpi/ompi#8672
func TestNoProcessOutlivesTheLauncher(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		s := newShell(t)
		job := s.start(`exec tutti --oversubscribe -n 2 sh -c 'sleep 1000 & setsid sleep 1000 & echo ready; wait'`)
		job.awaitOutput("ready", 2)
		job.signal(signal)
		if r := job.wait(); signal == syscall.SIGKILL {
			s.awaitNothingLeft()
		} else {
			r.exits(128 + int(signal))
			s.expectNothingLeft()
		}
	}
}

func TestDetachedChildren(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const detach = ` -n 1 sh -c 'setsid -f sh -c "echo \$\$; exec sleep 1000" | head -1'`
	s.run("tutti" + detach).succeeds()
	s.expectNothingLeft()
	daemon := number(t, s.run("tutti --keep-daemons"+detach).succeeds().stdout)
	if left := s.processes(); !slices.Equal(left, []int{daemon}) {
		t.Errorf("want only process %d left, have %v", daemon, left)
	}
	must(t, syscall.Kill(daemon, syscall.SIGKILL))
	s.awaitNothingLeft()
}

func TestKeeperSparesTheShellsOwnChildren(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	job := s.start(`exec 2> >(sleep .5; cat); exec tutti -n 1 sh -c 'setsid sleep 1000 & kill -KILL $PPID; wait'`)
	job.wait().exits(125).shows("^tutti: lost .*: tutti's agent was killed by SIGKILL")
	s.awaitNothingLeft()
}

// killTogether stops all first, so that none can clean up after another.
func killTogether(t *testing.T, pids ...int) {
	for _, pid := range pids {
		must(t, syscall.Kill(pid, syscall.SIGSTOP))
		await(t, "a stop", func() bool {
			info, _ := proc.Inspect(pid)
			return info.Stopped
		})
	}
	for _, pid := range slices.Backward(pids) {
		must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

func TestNoFilesAreLeftAfterSIGKILL(t *testing.T) {
	for _, l := range allLibraries {
		for _, victim := range []string{"launcher", "agent", "all"} {
			if victim != "agent" && !slices.Contains(mainLibraries, l) {
				continue
			}
			t.Run(string(l)+"/"+victim, func(t *testing.T) {
				needRoot(t)
				s := newShell(t)
				job := s.start("exec tutti --oversubscribe -n 2 %s idle", l.program(t))
				agent := number(t, job.awaitOutput(`agent (\d+)`, 2)[0][1])
				s.run("test -d $TMPDIR/tutti*").succeeds()

				switch victim {
				case "agent":
					must(t, syscall.Kill(agent, syscall.SIGKILL))
					job.wait().exits(125).says("agent was killed by SIGKILL")
				case "all":
					killTogether(t, job.cmd.Process.Pid, agent)
					job.wait()
					await(t, "the ranks to die", func() bool { return len(s.processes()) == 0 })
					s.run("TMPDIR=$PWD tutti -n 1 true").succeeds()
				default:
					job.signal(syscall.SIGKILL)
					job.wait()
					s.awaitNothingLeft()
				}

				s.run("ls -A /dev/shm").succeeds().prints("")
			})
		}
	}
}

func TestAForwardedSignalLeavesTheStatusToTheRanks(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.write("app", "#!/bin/sh\ntrap \"exit $1\" TERM WINCH\necho ready\nwhile :; do sleep .05; done 2>/dev/null\n")
	after := func(signal syscall.Signal, arguments string) result {
		job := s.start("exec tutti -n 2 " + arguments)
		job.awaitOutput("ready", 2)
		job.signal(signal)
		return job.wait()
	}

	after(syscall.SIGTERM, "./app 0").exits(143).says("^interrupted by SIGTERM$", "^every rank then ended with status 0")
	after(syscall.SIGTERM, "--forward-signals TERM ./app 0").succeeds()
	after(syscall.SIGTERM, "--forward-signals TERM ./app 7").exits(7)
	after(syscall.SIGWINCH, "--forward-signals WINCH ./app 0").succeeds()
}

// Go ignores these signals on its own threads only, and the kernel may pick any thread.
func TestNoThreadOfAnAgentDiesOfASignalForTheRanks(t *testing.T) {
	t.Parallel()
	job := newShell(t).start(`exec tutti -n 1 sh -c 'echo $PPID ${PMIX_RANK:?}; read x; echo $x'`)
	agent := number(t, job.awaitOutput(`(\d+) 0`, 1)[0][1])
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", agent))
	must(t, err)

	for _, thread := range threads {
		for _, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU} {
			_ = syscall.Tgkill(agent, number(t, thread.Name()), signal) // a thread may have ended
		}
	}
	_, err = fmt.Fprintln(job.stdin, "alive")
	must(t, err)
	job.wait().succeeds().shows("^alive$")
}

// A stand-in for PBS, which signals each process of the job's session.
func TestASignalToEveryProcessReachesEachRankOnce(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1", "PBS_ENVIRONMENT=PBS_BATCH", "PBS_JOBID=1", "PBS_NODEFILE=nodes")
		s.write("nodes", strings.Repeat("localhost\n", talliedRanks))
		ranks := tallied{s: s, dir: s.dir}
		launch := s.start("exec tutti " + tallyProgram(t))
		ranks.awaitNote("ready")

		for _, pid := range processesInSession(s, launch.cmd.Process.Pid) {
			must(t, syscall.Kill(pid, signal))
		}
		time.Sleep(echo.Window) // a second copy would come within this time
		ranks.release()
		launch.wait()

		for rank, notes := range ranks.notes() {
			if notes != job.SignalName(signal)+" " {
				t.Errorf("after %v, rank %d got %q", signal, rank, notes)
			}
		}
	}
}

func processesInSession(s *shell, session int) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		pid := number(s.t, filepath.Base(path))
		its, err := unix.Getsid(pid)
		if err == nil && its == session {
			pids = append(pids, pid)
		}
	}
	return pids
}
