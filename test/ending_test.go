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

func awaitStderr(r *running, text string) {
	r.t.Helper()
	await(r.t, text, func() bool { return strings.Contains(r.stderr.String(), text) })
}

// freeze makes every open of a file wait, as on a file system that hangs. The kernel allows that for 45 s.
func (s *shell) freeze(name string) {
	s.t.Helper()
	file, err := os.Open(filepath.Join(s.dir, name))
	must(s.t, err)
	s.t.Cleanup(func() { _ = file.Close() })

	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	must(s.t, err)
}

// awaitOpener waits for a process to be held up by a frozen file.
func (s *shell) awaitOpener(name string) {
	s.t.Helper()
	var file unix.Stat_t // other tests of this process hold leases too
	must(s.t, unix.Stat(filepath.Join(s.dir, name), &file))

	await(s.t, "the file to be opened", func() bool {
		return s.run(`grep -q "BREAKING .* %d [0-9a-f:]*:%d " /proc/locks`, os.Getpid(), file.Ino).status == 0
	})
}

func TestKeepGoingEndsWhenARankDiesBeforeFinalize(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s := newShell(t, quickInit...)
		job := s.start("exec tutti --keep-going --oversubscribe --stdin all -n 3 %s desert", l.program(t))
		for rank := range 3 {
			awaitStderr(job, fmt.Sprintf("rank %d is ready", rank))
		}
		_, err := job.stdin.Write([]byte("die\n"))
		must(t, err)
		awaitStderr(job, "exited with status 7")
		must(t, job.stdin.Close())

		r := job.wait().exits(7).mentions("^tutti: rank 2 on .* exited with status 7")
		if l == mpich4 || l == intelMPI {
			r.mentions("^tutti: stopped 2 ranks that waited in MPI_Finalize for the dead$")
		} else {
			r.printsLines("rank 0 finished", "rank 1 finished")
		}
	})
}

func TestKeepGoingWaitsForASurvivorThatStillWorks(t *testing.T) {
	t.Parallel()
	newShell(t, quickInit...).
		run("sleep 7 | tutti --keep-going --oversubscribe -n 3 sh -c '%s desert worked; exit'", mpich4.program(t)).
		exits(7).prints("worked\n").mentions("waited in MPI_Finalize")
}

func TestKeepGoingAcrossNodes(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		// The survivor's MPI_Finalize may fail, if UCX still has something to send to the dead.
		s.run(via.tutti(2, "--keep-going -ppn 1 -n 2 %s desert", mpich5.program(t))).
			exits(7).mentions("^tutti: rank 1 on n2 exited with status 7")

		// So the barrier itself is shown with no library.
		s.write("app", `#!/bin/bash
ask() { echo "cmd=$*" >&$PMI_FD; read -r answer <&$PMI_FD; }
ask init pmi_version=1 pmi_subversion=1
[ $PMI_RANK = 0 ] || exit 7
ask barrier_in; echo "$answer"; ask finalize
`)
		s.run(via.tutti(2, "--keep-going --pmi-fd -ppn 1 -n 2 ./app")).exits(7).shows("^cmd=barrier_out")
	})
}

func TestAJobThatEndsWhileItsStacksAreReadHasReachedItsLimit(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("bin/eu-stack", "#!/bin/sh\n: >traced; while kill -0 $3; do sleep .01; done\n")
	s.write("app", "#!/bin/bash\nexec 3<>idle; until [ -e traced ]; do read -t .01 <&3; done; exit 0\n")

	s.run("mkfifo idle; PATH=$PWD/bin:$PATH tutti --timeout 3 -n 1 ./app").exits(124).mentions("time limit of 3s")
}

func TestAReaderThatNeverReadsCannotOutlastTheTimeLimit(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("mkfifo out; exec 3<>out; tutti --timeout 1 --grace 1 -n 1 yes >out").exits(124).
		mentions("^tutti: the job reached its time limit of 1s$").mentions("^tutti: dropped the output")
	s.run("exec 3<>out; tutti --timeout 1 --grace 1 -n 1 yes >out 2>&1").exits(124)
}

func TestAReaderThatNeverReadsCannotOutlastASignal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	job := s.start(`mkfifo out; exec 3<>out 4>&1
		exec tutti --grace 1 -n 1 sh -c 'head -c 100000 /dev/zero; echo ready >&4; exec yes' >out`)
	job.awaitOutput("ready", 1)
	job.signal(syscall.SIGTERM)

	job.wait().exits(143).mentions("^tutti: interrupted by SIGTERM$").mentions("^tutti: dropped the output")
}

func TestSIGTERMEndsTheWaitForAReport(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	job := s.start("mkfifo report; exec tutti --report report -n 1 echo done")
	job.awaitOutput("done", 1)
	await(t, "the agent to end", func() bool { return !isRunning(s, "--internal-agent") })
	job.signal(syscall.SIGTERM)

	job.wait().exits(143).mentions("^tutti: interrupted by SIGTERM$").mentions("report .* was not written")
}

func isRunning(s *shell, word string) bool {
	return strings.Contains(strings.Join(s.leftovers(), " "), word)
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
			s := newShell(t)
			r := s.run("tutti --node-timeout 3 %s -n 1 sh -c 'kill -STOP $PPID; exec %s'", c.flags, c.rank)

			r.exits(c.status).mentions(c.line)
			r.check(!strings.Contains(r.stderr, "survived"), "no rank to be blamed")
		})
	}
}

func TestAStoppedRemoteAgentIsNamed(t *testing.T) {
	forTransports(t, 2, func(_ *testing.T, s *shell, via transport) {
		s.write("app", "#!/bin/sh\n[ $TUTTI_RANK = 0 ] || kill -STOP $PPID\nexec $1\n")
		s.run(via.tutti(2, "--node-timeout 5 -ppn 1 -n 2 ./app true")).
			exits(125).mentions(`^tutti: lost n2: no answer for 5s \(--node-timeout\)$`)
		s.awaitNothingLeft()
	})
}

func TestAnAgentThatIsStuckInAFileSystemSaysWhere(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("cp /bin/true app; cp /bin/true interpreter").succeeds()
	s.write("script", "#!"+s.dir+"/interpreter\n")
	s.freeze("app")
	s.freeze("interpreter")

	s.run("tutti --node-timeout 3 -n 1 ./app").exits(125).
		says(`^lost .*: tutti's agent has been reading ./app for 3s \(--node-timeout\)$`, "file system")
	// With one processor, an exec that hangs would halt the whole agent.
	s.run("GOMAXPROCS=1 tutti --node-timeout 3 -n 1 ./script").exits(125).
		mentions(`^tutti: lost .*: tutti's agent has been reading .*/interpreter for 3s`)
}

func TestSIGTERMEndsAStartThatIsStuck(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("cp /bin/true app").succeeds()
	s.freeze("app")

	job := s.start("exec tutti -n 1 ./app")
	s.awaitOpener("app")
	job.signal(syscall.SIGTERM)
	job.wait().exits(143).mentions("^tutti: interrupted by SIGTERM$")
}

func TestSIGTERMEndsARemoteStartThatIsStuck(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.run("cp /bin/true app").succeeds()
	s.freeze("app")

	job := s.start(overSSH.tutti(2, "./app"))
	s.awaitOpener("app")
	job.signal(syscall.SIGTERM)
	job.wait().exits(143).mentions("^tutti: interrupted by SIGTERM$")
}
