package test

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"

	"tutti/test/testenv"
)

func TestChosenRanksRunUnderATool(t *testing.T) {
	testenv.Tool(t, "gdb")
	testenv.Tool(t, "strace")
	check := func(t *testing.T, s *shell, launch func(string) string, host string) {
		for _, l := range []library{openMPI5, mpich5} {
			s.run(launch("--wrap 1 'strace -e trace=execve -o log.%r.%h' " + l.program(t) + " hello")).
				succeeds().printsLines(hellos(2)...)
			s.run("ls log.*; grep -c execve.*%s log.*; rm log.*", l.program(t)).shows(`\Alog.1.` + host + `\n1\n\z`)
		}
		s.run(launch(`-gtool 'gdb -nx -batch -ex run -ex backtrace --args:1' ` + mpich5.build(t, "solver") + " crash")).
			exits(1).shows(`#0 .* update_halo .*solver.c:8`)
	}

	t.Run("local", func(t *testing.T) {
		t.Parallel()
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		check(t, s, func(rest string) string { return "tutti -n 2 " + rest }, `\S+`)
		s.run("tutti -n 2 --wrap 2 gdb true").exits(125).says("there is no rank 2 among 2")
		s.run("tutti -n 2 --wrap 1 absent true").exits(127).says("cannot find absent", "")
		s.run("tutti -n 1 --wrap 0 env %s : -n 1 %s", mpich5.program(t), openMPI5.program(t)).exits(125).
			says("cannot mix MPI libraries", "")
	})
	t.Run("remote", func(t *testing.T) {
		t.Parallel()
		check(t, newCluster(t, 2).with(quickInit...), func(rest string) string { return "tutti -host n1:1,n2:1 " + rest }, "n2")
	})
}

// awaitHeld waits for the ranks of --stop-in-init, and returns their pids and the launcher's.
func awaitHeld(r *running, ranks int) (pids []int, launcher int) {
	r.t.Helper()
	launcher = number(r.t, r.awaitOutput("kill -CONT (\\d+)` on ", 1)[0][1])
	for _, match := range r.awaitOutput(`rank \d+ on \S+: pid (\d+)\n`, ranks) {
		pids = append(pids, number(r.t, match[1]))
	}
	return pids, launcher
}

func TestADebuggerAttachesToHeldRanks(t *testing.T) {
	t.Parallel()
	s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), openMPI5.build(t, "solver")
	job := s.start("tutti --stop-in-init -n 2 %s fine 2>&1", program)
	pids, launcher := awaitHeld(job, 2)
	s.run("tutti status %d", launcher).shows("^  ranks 0-1: stopped")

	const session = "gdb -nx -batch -p %d -ex 'handle SIGSTOP SIGCONT nostop' -ex 'break main' -ex 'shell kill -CONT %d' " +
		"-ex continue -ex 'print argv[1]' -ex detach"
	s.run(session, pids[1], launcher).shows(`^Breakpoint 1, main `).shows(`"fine"`)
	job.wait().exits(0)

	job = s.start("exec tutti --stop-in-init --grace 9999 -n 2 %s fine 2>&1", program)
	awaitHeld(job, 2)
	job.signal(syscall.SIGTERM)
	job.wait().exits(143)
}

func TestHeldRanksGoOnFromOtherNodes(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(quickInit...)
	for _, launch := range []string{
		overSSH.tutti(2, "-ppn 1 -n 2"), salloc.tutti(2, "-ppn 1 -n 2"), "srun -Q --mpi=pmi2 -N 2 -n 2 tutti",
	} {
		job := s.start(fmt.Sprintf("%s --stop-in-init %s hello 2>&1", launch, mpich5.program(t)))
		_, launcher := awaitHeld(job, 2)
		if regexp.MustCompile(`sum`).MatchString(job.stdout.String()) {
			t.Error("a rank has run")
		}
		must(t, syscall.Kill(launcher, syscall.SIGCONT))
		job.wait().exits(0).shows("^  rank 1 on n2: pid").shows("^rank 1 of 2")
	}
}
