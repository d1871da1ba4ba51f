package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func awaitStderr(r *Running, text string) {
	r.T.Helper()
	Await(r.T, text, func() bool { return strings.Contains(r.Stderr.String(), text) })
}

// Freeze makes every open of a file wait, as on a file system that hangs. The kernel allows that for 45 s.
func (s *Shell) Freeze(name string) {
	s.T.Helper()
	file, err := os.Open(filepath.Join(s.Dir, name))
	Must(s.T, err)
	s.T.Cleanup(func() { _ = file.Close() })

	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	Must(s.T, err)
}

// AwaitOpener waits for a process to be held up by a frozen file.
func (s *Shell) AwaitOpener(name string) {
	s.T.Helper()
	var file unix.Stat_t // other tests of this process hold leases too
	Must(s.T, unix.Stat(filepath.Join(s.Dir, name), &file))

	Await(s.T, "the file to be opened", func() bool {
		return s.Run(`grep -q "BREAKING .* %d [0-9a-f:]*:%d " /proc/locks`, os.Getpid(), file.Ino).Status == 0
	})
}

func TestKeepGoingEndsWhenARankDiesBeforeFinalize(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := NewShell(t, QuickInit...)
		job := s.Start("exec tutti --keep-going --oversubscribe --stdin all -n 3 %s desert", l.Program(t))
		for rank := range 3 {
			awaitStderr(job, fmt.Sprintf("rank %d is ready", rank))
		}
		_, err := job.Stdin.Write([]byte("die\n"))
		Must(t, err)
		awaitStderr(job, "exited with status 7")
		Must(t, job.Stdin.Close())

		r := job.Wait().Exits(7).Mentions("^tutti: rank 2 on .* exited with status 7")
		if l == MPICH4 || l == IntelMPI {
			r.Mentions("^tutti: stopped 2 ranks that waited in MPI_Finalize for the dead$")
		} else {
			r.PrintsLines("rank 0 finished", "rank 1 finished")
		}
	})
}

func TestKeepGoingWaitsForASurvivorThatStillWorks(t *testing.T) {
	t.Parallel()
	NewShell(t, QuickInit...).
		Run("sleep 7 | tutti --keep-going --oversubscribe -n 3 sh -c '%s desert worked; exit'", MPICH4.Program(t)).
		Exits(7).Prints("worked\n").Mentions("waited in MPI_Finalize")
}

func TestKeepGoingAcrossNodes(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		// The survivor's MPI_Finalize may fail, if UCX still has something to send to the dead.
		s.Run(via.Tutti(2, "--keep-going -ppn 1 -n 2 %s desert", MPICH5.Program(t))).
			Exits(7).Mentions("^tutti: rank 1 on n2 exited with status 7")

		// So the barrier itself is shown with no library.
		s.Write("app", `#!/bin/bash
ask() { echo "cmd=$*" >&$PMI_FD; read -r answer <&$PMI_FD; }
ask init pmi_version=1 pmi_subversion=1
[ $PMI_RANK = 0 ] || exit 7
ask barrier_in; echo "$answer"; ask finalize
`)
		s.Run(via.Tutti(2, "--keep-going --pmi-fd -ppn 1 -n 2 ./app")).Exits(7).Shows("^cmd=barrier_out")
	})
}

func TestAJobThatEndsWhileItsStacksAreReadHasReachedItsLimit(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("bin/eu-stack", "#!/bin/sh\n: >traced; while kill -0 $3; do sleep .01; done\n")
	s.Write("app", "#!/bin/bash\nexec 3<>idle; until [ -e traced ]; do read -t .01 <&3; done; exit 0\n")

	s.Run("mkfifo idle; PATH=$PWD/bin:$PATH tutti --timeout 3 -n 1 ./app").Exits(124).Mentions("time limit of 3s")
}

func TestAReaderThatNeverReadsCannotOutlastTheTimeLimit(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("mkfifo out; exec 3<>out; tutti --timeout 1 --grace 1 -n 1 yes >out").Exits(124).
		Mentions("^tutti: the job reached its time limit of 1s$").Mentions("^tutti: dropped the output")
	s.Run("exec 3<>out; tutti --timeout 1 --grace 1 -n 1 yes >out 2>&1").Exits(124)
}

func TestAReaderThatNeverReadsCannotOutlastASignal(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	job := s.Start(`mkfifo out; exec 3<>out 4>&1
		exec tutti --grace 1 -n 1 sh -c 'head -c 100000 /dev/zero; echo ready >&4; exec yes' >out`)
	job.AwaitOutput("ready", 1)
	job.Signal(syscall.SIGTERM)

	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$").Mentions("^tutti: dropped the output")
}

func TestSIGTERMEndsTheWaitForAReport(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	job := s.Start("mkfifo report; exec tutti --report report -n 1 echo done")
	job.AwaitOutput("done", 1)
	Await(t, "the agent to end", func() bool { return !isRunning(s, "--internal-agent") })
	job.Signal(syscall.SIGTERM)

	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$").Mentions("report .* was not written")
}

func isRunning(s *Shell, word string) bool {
	return strings.Contains(strings.Join(s.Leftovers(), " "), word)
}

func TestAStoppedLocalAgentIsNamed(t *testing.T) {
	t.Parallel()
	const silent = `^tutti: lost .*: no answer for 3s \(--node-timeout\)$`
	for name, c := range map[string]struct {
		flags, rank string
		status      int
		line        string
	}{
		"while ranks run":  {"", "sleep 1000", 125, silent},
		"at the last exit": {"", "true", 125, silent},
		"at the time limit": {
			"--timeout 2 --grace 0", "sleep 1000", 124, "^tutti: tutti's agent on .* stopped answering",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t)
			r := s.Run("tutti --node-timeout 3 %s -n 1 sh -c 'kill -STOP $PPID; exec %s'", c.flags, c.rank)

			r.Exits(c.status).Mentions(c.line)
			r.Check(!strings.Contains(r.Stderr, "survived"), "no rank to be blamed")
		})
	}
}

func TestAStoppedRemoteAgentIsNamed(t *testing.T) {
	ForTransports(t, 2, func(_ *testing.T, s *Shell, via Transport) {
		s.Write("app", "#!/bin/sh\n[ $TUTTI_RANK = 0 ] || kill -STOP $PPID\nexec $1\n")
		s.Run(via.Tutti(2, "--node-timeout 5 -ppn 1 -n 2 ./app true")).
			Exits(125).Mentions(`^tutti: lost n2: no answer for 5s \(--node-timeout\)$`)
		s.AwaitNothingLeft()
	})
}

func TestAnAgentThatIsStuckInAFileSystemSaysWhere(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("cp /bin/true app; cp /bin/true interpreter").Succeeds()
	s.Write("script", "#!"+s.Dir+"/interpreter\n")
	s.Freeze("app")
	s.Freeze("interpreter")

	s.Run("tutti --node-timeout 3 -n 1 ./app").Exits(125).
		Says(`^lost .*: tutti's agent has been reading ./app for 3s \(--node-timeout\)$`, "file system")
	// With one processor, an exec that hangs would halt the whole agent.
	s.Run("GOMAXPROCS=1 tutti --node-timeout 3 -n 1 ./script").Exits(125).
		Mentions(`^tutti: lost .*: tutti's agent has been reading .*/interpreter for 3s`)
}

func TestSIGTERMEndsAStartThatIsStuck(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("cp /bin/true app").Succeeds()
	s.Freeze("app")

	job := s.Start("exec tutti -n 1 ./app")
	s.AwaitOpener("app")
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$")
}

func TestSIGTERMEndsARemoteStartThatIsStuck(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Run("cp /bin/true app").Succeeds()
	s.Freeze("app")

	job := s.Start(OverSSH.Tutti(2, "./app"))
	s.AwaitOpener("app")
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143).Mentions("^tutti: interrupted by SIGTERM$")
}
