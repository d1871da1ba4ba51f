package debugging

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestChosenRanksRunUnderATool(t *testing.T) {
	testenv.Tool(t, "gdb")
	testenv.Tool(t, "strace")
	check := func(t *testing.T, s *Shell, launch func(string) string, host string) {
		for _, l := range []Library{OpenMPI5, MPICH5} {
			s.Run(launch("--wrap 1 'strace -e trace=execve -o log.%r.%h' " + l.Program(t) + " hello")).
				Succeeds().PrintsLines(Hellos(2)...)
			s.Run("ls log.*; grep -c execve.*%s log.*; rm log.*", l.Program(t)).Shows(`\Alog.1.` + host + `\n1\n\z`)
		}
		s.Run(launch(`-gtool 'gdb -nx -batch -ex run -ex backtrace --args:1' ` + MPICH5.Build(t, "solver") + " crash")).
			Exits(1).Shows(`#0 .* update_halo .*solver.c:8`)
	}

	t.Run("local", func(t *testing.T) {
		t.Parallel()
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
		check(t, s, func(rest string) string { return "tutti -n 2 " + rest }, `\S+`)
		s.Run("tutti -n 2 --wrap 2 gdb true").Exits(125).Says("there is no rank 2 among 2")
		s.Run("tutti -n 2 --wrap 1 absent true").Exits(127).Says("cannot find absent", "")
		s.Run("tutti -n 1 --wrap 0 env %s : -n 1 %s", MPICH5.Program(t), OpenMPI5.Program(t)).Exits(125).
			Says("cannot mix MPI libraries", "")
	})
	t.Run("remote", func(t *testing.T) {
		t.Parallel()
		check(t, NewCluster(t, 2).With(QuickInit...), func(rest string) string { return "tutti -host n1:1,n2:1 " + rest }, "n2")
	})
}

// awaitHeld waits for the ranks of --stop-in-init, and returns their pids and the launcher's.
func awaitHeld(r *Running, ranks int) (pids []int, launcher int) {
	r.T.Helper()
	launcher = Number(r.T, r.AwaitOutput("kill -CONT (\\d+)` on ", 1)[0][1])
	for _, match := range r.AwaitOutput(`rank \d+ on \S+: pid (\d+)\n`, ranks) {
		pids = append(pids, Number(r.T, match[1]))
	}
	return pids, launcher
}

func TestADebuggerAttachesToHeldRanks(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), OpenMPI5.Build(t, "solver")
	job := s.Start("tutti --stop-in-init -n 2 %s fine 2>&1", program)
	pids, launcher := awaitHeld(job, 2)
	s.Run("tutti status %d", launcher).Shows("^  ranks 0-1: stopped")

	const session = "gdb -nx -batch -p %d -ex 'handle SIGSTOP SIGCONT nostop' -ex 'break main' -ex 'shell kill -CONT %d' " +
		"-ex continue -ex 'print argv[1]' -ex detach"
	s.Run(session, pids[1], launcher).Shows(`^Breakpoint 1, main `).Shows(`"fine"`)
	job.Wait().Exits(0)

	job = s.Start("exec tutti --stop-in-init --grace 9999 -n 2 %s fine 2>&1", program)
	awaitHeld(job, 2)
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143)
}

func TestHeldRanksGoOnFromOtherNodes(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(QuickInit...)
	for _, launch := range []string{
		OverSSH.Tutti(2, "-ppn 1 -n 2"), Salloc.Tutti(2, "-ppn 1 -n 2"), "srun -Q --mpi=pmi2 -N 2 -n 2 tutti",
	} {
		job := s.Start(fmt.Sprintf("%s --stop-in-init %s hello 2>&1", launch, MPICH5.Program(t)))
		_, launcher := awaitHeld(job, 2)
		if regexp.MustCompile(`sum`).MatchString(job.Stdout.String()) {
			t.Error("a rank has run")
		}
		Must(t, syscall.Kill(launcher, syscall.SIGCONT))
		job.Wait().Exits(0).Shows("^  rank 1 on n2: pid").Shows("^rank 1 of 2")
	}
}
