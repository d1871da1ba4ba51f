package local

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
	"tutti/internal/signals"
	. "tutti/test/harness"
)

func TestSignalsAreForwarded(t *testing.T) {
	t.Parallel()
	job := NewShell(t).Start(`exec tutti --oversubscribe -n 2 sh -c 'trap "echo got; exit 0" USR1; echo ready; while :; do sleep .05; done 2>/dev/null'`)
	job.AwaitOutput("ready", 2)
	job.Signal(syscall.SIGUSR1)
	job.Wait().Succeeds().PrintsLines("ready", "ready", "got", "got")
}

// open-mpi/ompi#12149
func TestGraceToCheckpoint(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("app", "#!/bin/sh\ntrap 'sleep 3; echo saved; exit 0' TERM\necho ready\nwhile :; do sleep .05; done\n")
	// A rank that dies at once does not cut the others short, nor a wrapper the program under it.
	for _, command := range []string{"-n 1 ./app : -n 1 sleep 1000", "-n 1 sh -c './app; echo never'"} {
		job := s.Start("exec tutti " + command)
		job.AwaitOutput("ready", 1)
		job.Signal(syscall.SIGTERM)
		job.Wait().Exits(143).Prints("ready\nsaved\n").Says("^interrupted by SIGTERM$", "^stopped ")
	}
}

func TestRanksThatIgnoreTheSignal(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	// It takes a moment to answer, as a person does: signals within 10 ms count as one.
	s.Write("app", "#!/bin/sh\ntrap 'sleep .1; echo ignored' INT TERM\necho ready\nwhile :; do sleep .05; done\n")
	job := s.Start("exec tutti -n 1 --grace 0.2 ./app")
	job.AwaitOutput("ready", 1)
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143).Says("interrupted", "killed 1 rank .* --grace")

	job = s.Start("exec tutti -n 1 --grace 1000 ./app")
	job.AwaitOutput("ready", 1)
	job.Signal(syscall.SIGINT)
	job.AwaitOutput("ignored", 1)
	job.Signal(syscall.SIGINT)
	job.Wait().Exits(130)
}

func TestASignalWhileTheSchedulerIsAskedIsNamed(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=localhost", "SLURM_TASKS_PER_NODE=1")
	s.Write("slow/squeue", "#!/bin/sh\ntouch asked\nexec sleep 1000\n")
	job := s.Start("PATH=$PWD/slow:$PATH exec tutti true")
	Await(t, "the question", func() bool { return s.Run("test -e asked").Status == 0 })
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143).Says("^interrupted by SIGTERM$")
}

func TestNohup(t *testing.T) {
	t.Parallel()
	job := NewShell(t).Start(`exec nohup tutti -n 1 sh -c 'echo ready; read x; echo $x'`)
	job.AwaitOutput("ready", 1)
	job.Signal(syscall.SIGHUP)
	_, err := fmt.Fprintln(job.Stdin, "alive")
	Must(t, err)
	job.Wait().Succeeds().Prints("ready\nalive\n")
}

// open-mpi/ompi#8672
func TestNoProcessOutlivesTheLauncher(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		s := NewShell(t)
		job := s.Start(`exec tutti --oversubscribe -n 2 sh -c 'sleep 1000 & setsid sleep 1000 & echo ready; wait'`)
		job.AwaitOutput("ready", 2)
		job.Signal(signal)
		if r := job.Wait(); signal == syscall.SIGKILL {
			s.AwaitNothingLeft()
		} else {
			r.Exits(128 + int(signal))
			s.ExpectNothingLeft()
		}
	}
}

func TestDetachedChildren(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const detach = ` -n 1 sh -c 'setsid -f sh -c "echo \$\$; exec sleep 1000" 2>&- | head -1'`
	s.Run("tutti" + detach).Succeeds()
	s.ExpectNothingLeft()
	daemon := Number(t, s.Run("tutti --keep-daemons"+detach).Succeeds().Stdout)
	if left := s.Processes(); !slices.Equal(left, []int{daemon}) {
		t.Errorf("want only process %d left, have %v", daemon, left)
	}
	Must(t, syscall.Kill(daemon, syscall.SIGKILL))
	s.AwaitNothingLeft()
}

func TestKeeperSparesTheShellsOwnChildren(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	job := s.Start(`exec 2> >(sleep .5; cat); exec tutti -n 1 sh -c 'setsid sleep 1000 & kill -KILL $PPID; wait'`)
	job.Wait().Exits(125).Shows("^tutti: lost .*: tutti's agent was killed by SIGKILL")
	s.AwaitNothingLeft()
}

func TestNoFilesAreLeftAfterSIGKILL(t *testing.T) {
	for _, l := range AllLibraries {
		for _, victim := range []string{"launcher", "agent", "all"} {
			if victim != "agent" && !slices.Contains(MainLibraries, l) {
				continue
			}
			t.Run(string(l)+"/"+victim, func(t *testing.T) {
				NeedRoot(t)
				s := NewShell(t)
				job := s.Start("exec tutti --oversubscribe -n 2 %s idle", l.Program(t))
				agent := Number(t, job.AwaitOutput(`agent (\d+)`, 2)[0][1])
				s.Run("test -d $TMPDIR/tutti*").Succeeds()

				switch victim {
				case "agent":
					Must(t, syscall.Kill(agent, syscall.SIGKILL))
					job.Wait().Exits(125).Says("agent was killed by SIGKILL")
				case "all":
					KillTogether(t, job.Cmd.Process.Pid, agent)
					job.Wait()
					Await(t, "the ranks to die", func() bool { return len(s.Processes()) == 0 })
					s.Run("TMPDIR=$PWD tutti -n 1 true").Succeeds()
				default:
					job.Signal(syscall.SIGKILL)
					job.Wait()
					s.AwaitNothingLeft()
				}

				s.Run("ls -A /dev/shm").Succeeds().Prints("")
			})
		}
	}
}

func TestAForwardedSignalLeavesTheStatusToTheRanks(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("app", "#!/bin/sh\ntrap \"exit $1\" TERM WINCH\necho ready\nwhile :; do sleep .05; done 2>/dev/null\n")
	after := func(signal syscall.Signal, arguments string) Result {
		job := s.Start("exec tutti -n 2 " + arguments)
		job.AwaitOutput("ready", 2)
		job.Signal(signal)
		return job.Wait()
	}

	after(syscall.SIGTERM, "./app 0").Exits(143).Says("^interrupted by SIGTERM$", "^every rank then ended with status 0")
	after(syscall.SIGTERM, "--forward-signals TERM ./app 0").Succeeds()
	after(syscall.SIGTERM, "--forward-signals TERM ./app 7").Exits(7)
	after(syscall.SIGWINCH, "--forward-signals WINCH ./app 0").Succeeds()
}

// Go ignores these signals on its own threads only, and the kernel may pick any thread.
func TestNoThreadOfAnAgentDiesOfASignalForTheRanks(t *testing.T) {
	t.Parallel()
	job := NewShell(t).Start(`exec tutti -n 1 sh -c 'echo $PPID ${PMIX_RANK:?}; read x; echo $x'`)
	agent := Number(t, job.AwaitOutput(`(\d+) 0`, 1)[0][1])
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", agent))
	Must(t, err)

	for _, thread := range threads {
		for _, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU} {
			_ = syscall.Tgkill(agent, Number(t, thread.Name()), signal) // a thread may have ended
		}
	}
	_, err = fmt.Fprintln(job.Stdin, "alive")
	Must(t, err)
	job.Wait().Succeeds().Shows("^alive$")
}

// A stand-in for PBS, which signals each process of the job's session.
func TestASignalToEveryProcessReachesEachRankOnce(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "PBS_ENVIRONMENT=PBS_BATCH", "PBS_JOBID=1", "PBS_NODEFILE=nodes")
		s.Write("nodes", strings.Repeat("localhost\n", CountingRanks))
		ranks := CountingJob{S: s, Dir: s.Dir}
		launch := s.Start("exec tutti " + CountingProgram(t))
		ranks.AwaitNote("ready")

		for _, pid := range processesInSession(s, launch.Cmd.Process.Pid) {
			Must(t, syscall.Kill(pid, signal))
		}
		time.Sleep(signals.Window) // a second copy would come within this time
		ranks.Release()
		launch.Wait()

		for rank, notes := range ranks.Notes() {
			if notes != job.SignalName(signal)+" " {
				t.Errorf("after %v, rank %d got %q", signal, rank, notes)
			}
		}
	}
}

func processesInSession(s *Shell, session int) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		pid := Number(s.T, filepath.Base(path))
		its, err := unix.Getsid(pid)
		if err == nil && its == session {
			pids = append(pids, pid)
		}
	}
	return pids
}
