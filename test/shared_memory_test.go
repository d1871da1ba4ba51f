package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// withOwnShm gives a shell a /dev/shm that no other test uses.
func withOwnShm(t *testing.T) *shell {
	needRoot(t)
	return newShell(t, "TUTTI_OVERSUBSCRIBE=1").with(quickInit...)
}

func segments(s *shell) []string {
	return strings.Fields(s.run("ls /dev/shm | sed /^tutti-/d").stdout)
}

// isLasting leaves out the files that libraries remove as soon as they have made them.
func isLasting(segment string) bool { return !job.Names("open_mpi.*", "ucx_*")(segment) }

// strangers are a user's files, and what the killed ranks of other launchers leave.
var strangers = []string{
	"Intel_MPI_a5X0D0", "ib_pool_table.csv", "mpich_shar_tmpfiHI0a", "mpich_shm_47d5045e_0", "open_mpi.tar",
	"sm_segment.n1.0.65b61b43.0", "smsc_results", "ucx_shm_posix_3dbff630", "vader_segment.n1.0.6ae31d05.0",
}

func plantStrangers(s *shell) {
	s.run("cd /dev/shm; umask 77; touch %s", strings.Join(strangers, " ")).succeeds()
}

func expectSegments(s *shell, when string, want []string) {
	s.t.Helper()
	if got := segments(s); !slices.Equal(got, want) {
		s.t.Errorf("%s, /dev/shm has %q, want %q", when, got, want)
	}
}

func TestOnlyALaunchsOwnSharedMemoryIsRemoved(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s := withOwnShm(t)
		// Rank 0 has made its files by the time that it waits for rank 1, which never calls MPI_Init.
		s.write("app", fmt.Sprintf(`#!/bin/sh
[ $TUTTI_RANK = 0 ] && exec %s hello
echo agent $PPID; exec sleep 9999
`, l.program(t)))

		for _, victim := range []string{"ranks", "agent", "all"} {
			job := s.start("exec tutti -n 2 ./app")
			agent := number(t, job.awaitOutput(`agent (\d+)`, 1)[0][1])
			if l != mpich4 { // It makes none before it has met its peer.
				await(t, "a segment", func() bool { return slices.ContainsFunc(segments(s), isLasting) })
			}
			if slices.Contains([]library{openMPI4, openMPI416, openMPI5, mpich5}, l) {
				s.run("ls /dev/shm | grep -Ff /dev/shm/tutti-*/segments.marks").succeeds()
			}
			plantStrangers(s)
			awaitLook(s)

			switch victim {
			case "ranks":
				job.signal(syscall.SIGTERM)
			case "agent":
				must(t, syscall.Kill(agent, syscall.SIGKILL))
			default:
				killTogether(t, job.cmd.Process.Pid, agent)
			}
			job.wait()
			await(t, "the ranks to die", func() bool { return len(s.processes()) == 0 })
			if victim == "all" {
				s.run("rm /dev/shm/" + strangers[0]).succeeds()
				plantStrangers(s)
				s.run("tutti -n 1 true").succeeds()
			}

			expectSegments(s, "after the death of "+victim, strangers)
			s.run("rm -f /dev/shm/*").succeeds()
		}
	})
}

// awaitLook waits until the launch has noted the strangers. One that comes at the moment of a rank's death could be
// that rank's.
func awaitLook(s *shell) {
	const noted = `grep -qw "$(stat -c %i /dev/shm/ucx_shm_posix_3dbff630)" /dev/shm/tutti-*/segments.seen`
	await(s.t, "a look at /dev/shm", func() bool { return s.run(noted).status == 0 })
}

func TestTheCheckForLeftoversSeesOnlyItsOwnShellsSharedMemory(t *testing.T) {
	t.Parallel()
	s, neighbour := withOwnShm(t), withOwnShm(t)
	job := s.start("exec tutti -n 1 sh -c 'echo agent $PPID; exec sleep 9999'")
	agent := number(t, job.awaitOutput(`agent (\d+)`, 1)[0][1])
	killTogether(t, job.cmd.Process.Pid, agent)
	job.wait()
	await(t, "the rank to die", func() bool { return len(s.processes()) == 0 })

	neighbour.expectNothingLeft()
	neighbour.run("tutti -n 1 true").succeeds()
	left := s.leftovers()
	if len(left) != 1 || !strings.HasPrefix(left[0], s.shm+"/tutti-") {
		t.Errorf("got the leftovers %q, want the wrapped job's directory in %s", left, s.shm)
	}
	s.run("tutti -n 1 true").succeeds()
}

func TestALaunchLeavesTheSharedMemoryOfADeadMpirun(t *testing.T) {
	t.Parallel()
	s := withOwnShm(t)
	job := s.start("exec tutti -n 1 sh -c 'echo ready; read end'")
	job.awaitOutput("ready", 1)

	other := s.start("exec mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 %s idle", openMPI4.program(t))
	other.awaitOutput(`agent`, 2)
	mpirun := other.cmd.Process.Pid
	killTogether(t, append([]int{mpirun}, proc.Children(mpirun)...)...)
	other.wait()
	left := segments(s)
	if len(left) == 0 {
		t.Fatal("mpirun's ranks left no shared memory")
	}

	job.press("\n")
	job.wait().succeeds()
	expectSegments(s, "after a launch beside it", left)
	s.run("rm -rf $TMPDIR/ompi.*").succeeds()
}
