package mpi

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	. "tutti/test/harness"
)

func segments(s *Shell) []string {
	return strings.Fields(s.Run("ls /dev/shm | sed /^tutti-/d").Stdout)
}

// isLasting leaves out the files that libraries remove as soon as they have made them.
func isLasting(segment string) bool { return !job.Names("open_mpi.*", "ucx_*")(segment) }

// strangers are a user's files, and what the killed ranks of other launchers leave.
var strangers = []string{
	"Intel_MPI_a5X0D0", "ib_pool_table.csv", "mpich_shar_tmpfiHI0a", "mpich_shm_47d5045e_0", "open_mpi.tar",
	"sm_segment.n1.0.65b61b43.0", "smsc_results", "ucx_shm_posix_3dbff630", "vader_segment.n1.0.6ae31d05.0",
}

func plantStrangers(s *Shell) {
	s.Run("cd /dev/shm; umask 77; touch %s", strings.Join(strangers, " ")).Succeeds()
}

func expectSegments(s *Shell, when string, want []string) {
	s.T.Helper()
	if got := segments(s); !slices.Equal(got, want) {
		s.T.Errorf("%s, /dev/shm has %q, want %q", when, got, want)
	}
}

func TestOnlyALaunchsOwnSharedMemoryIsRemoved(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := WithOwnShm(t)
		// Rank 0 has made its files by the time that it waits for rank 1, which never calls MPI_Init.
		s.Write("app", fmt.Sprintf(`#!/bin/sh
[ $TUTTI_RANK = 0 ] && exec %s hello
echo agent $PPID; exec sleep 9999
`, l.Program(t)))

		for _, victim := range []string{"ranks", "agent", "all"} {
			job := s.Start("exec tutti -n 2 ./app")
			agent := Number(t, job.AwaitOutput(`agent (\d+)`, 1)[0][1])
			if l != MPICH4 { // It makes none before it has met its peer.
				Await(t, "a segment", func() bool { return slices.ContainsFunc(segments(s), isLasting) })
			}
			if slices.Contains([]Library{OpenMPI4, OpenMPI416, OpenMPI5, MPICH5}, l) {
				s.Run("ls /dev/shm | grep -Ff /dev/shm/tutti-*/segments.marks").Succeeds()
			}
			plantStrangers(s)
			awaitLook(s)

			switch victim {
			case "ranks":
				job.Signal(syscall.SIGTERM)
			case "agent":
				Must(t, syscall.Kill(agent, syscall.SIGKILL))
			default:
				KillTogether(t, job.Cmd.Process.Pid, agent)
			}
			job.Wait()
			Await(t, "the ranks to die", func() bool { return len(s.Processes()) == 0 })
			if victim == "all" {
				s.Run("rm /dev/shm/" + strangers[0]).Succeeds()
				plantStrangers(s)
				s.Run("tutti -n 1 true").Succeeds()
			}

			expectSegments(s, "after the death of "+victim, strangers)
			s.Run("rm -f /dev/shm/*").Succeeds()
		}
	})
}

// awaitLook waits until the launch has noted the strangers. One that comes at the moment of a rank's death could be
// that rank's.
func awaitLook(s *Shell) {
	const noted = `grep -qw "$(stat -c %i /dev/shm/ucx_shm_posix_3dbff630)" /dev/shm/tutti-*/segments.seen`
	Await(s.T, "a look at /dev/shm", func() bool { return s.Run(noted).Status == 0 })
}

func TestTheCheckForLeftoversSeesOnlyItsOwnShellsSharedMemory(t *testing.T) {
	t.Parallel()
	s, neighbour := WithOwnShm(t), WithOwnShm(t)
	job := s.Start("exec tutti -n 1 sh -c 'echo agent $PPID; exec sleep 9999'")
	agent := Number(t, job.AwaitOutput(`agent (\d+)`, 1)[0][1])
	KillTogether(t, job.Cmd.Process.Pid, agent)
	job.Wait()
	Await(t, "the rank to die", func() bool { return len(s.Processes()) == 0 })

	neighbour.ExpectNothingLeft()
	neighbour.Run("tutti -n 1 true").Succeeds()
	left := s.Leftovers()
	if len(left) != 1 || !strings.HasPrefix(left[0], s.Shm+"/tutti-") {
		t.Errorf("got the leftovers %q, want the wrapped job's directory in %s", left, s.Shm)
	}
	s.Run("tutti -n 1 true").Succeeds()
}

func TestALaunchLeavesTheSharedMemoryOfADeadMpirun(t *testing.T) {
	t.Parallel()
	s := WithOwnShm(t)
	job := s.Start("exec tutti -n 1 sh -c 'echo ready; read end'")
	job.AwaitOutput("ready", 1)

	other := s.Start("exec mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 %s idle", OpenMPI4.Program(t))
	other.AwaitOutput(`agent`, 2)
	mpirun := other.Cmd.Process.Pid
	KillTogether(t, append([]int{mpirun}, proc.Children(mpirun)...)...)
	other.Wait()
	left := segments(s)
	if len(left) == 0 {
		t.Fatal("mpirun's ranks left no shared memory")
	}

	job.Press("\n")
	job.Wait().Succeeds()
	expectSegments(s, "after a launch beside it", left)
	s.Run("rm -rf $TMPDIR/ompi.*").Succeeds()
}

// With its launcher stopped, nothing kills the program before it has found its agent dead.
func TestAProgramThatStartsAfterItsAgentsDeathLeavesNoFolder(t *testing.T) {
	t.Parallel()
	s := NewShell(t).With(QuickInit...)
	s.Write("wrapper", fmt.Sprintf(`#!/bin/sh
mkfifo go
(echo agent $PPID; cat go; exec %s hang >said 2>&1) &
wait`, OpenMPI5.Build(t, "solver")))

	job := s.Start("exec tutti -n 1 ./wrapper")
	agent := Number(t, job.AwaitOutput(`agent (\d+)`, 1)[0][1])
	job.Signal(syscall.SIGSTOP)
	s.AwaitStopped([][]string{{"", fmt.Sprint(job.Cmd.Process.Pid)}})
	Must(t, syscall.Kill(agent, syscall.SIGKILL))
	Await(t, "the agent's end", func() bool {
		info, _ := proc.Inspect(agent)
		return info.Zombie && !info.Dying
	})
	s.Run(": >go; until grep -qs ready said; do sleep 0.01; done; ls $TMPDIR").Shows(`^ompi\.`)

	job.Signal(syscall.SIGCONT)
	job.Wait().Exits(125)
	s.ExpectNothingLeft()
}
