package debugging

import (
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestACrashIsTracedToItsLine(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), l.Build(t, "solver")
		s.Run("ulimit -c 0; tutti --backtrace -n 2 %s crash", program).Exits(139).Mentions(CrashSite)
		if l == OpenMPI4 || l == OpenMPI5 || l == MPICH4 { // which print raw frames
			s.Run("ulimit -c 0; tutti -n 2 %s crash", program).Exits(139).Mentions(CrashSite)
		}
	})
}

func TestACrashIsNotBlamedOnTheNetwork(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(QuickInit...)
	// Rank 0 connects only once its peer has died.
	const late = "tutti --keep-going --idle-timeout 5 -host n1,n2 -n 2 sh -c '%s unnoticed-crash; touch crashed; exit 3'"
	r := s.Run(late, OpenMPI5.Build(t, "solver")).Exits(3).Mentions("failed to TCP connect to a peer")
	r.Check(!strings.Contains(r.Stderr, "cannot reach each other"), "no word of the interface")
}

func TestACrashIsResolvedOnItsOwnNode(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		s, program := s.With(QuickInit...), BinDir+"/"+OpenMPI4.Build(t, "solver")
		s.On("n1").Run("cp %s /run/app", program).Succeeds()
		s.On("n2").Run("cp %s /run/app", program).Succeeds()
		s.Run(via.Tutti(2, "-ppn 1 -n 2 /run/app crash")).Exits(139).Mentions(CrashSite)
		s.Run(via.Tutti(2, "--backtrace -ppn 1 -n 2 sh -c '/run/app crash 2>&-; :'")).Exits(1).Mentions(CrashSite).
			Mentions("^  the program under that wrapper may have crashed")
	})
}

func TestACrashWithoutDebugInformation(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), BinDir+"/"+OpenMPI4.Build(t, "solver")
	s.Run("strip -g %s -o plain; strip %[1]s -o bare", program).Succeeds()
	s.Run("tutti -n 2 ./plain crash").Exits(139).Mentions(`^    update_halo\n    main\n  compile with -g`)
	s.Run("tutti -n 2 ./bare crash").Exits(139).Mentions(`^    bare\+0x[0-9a-f]+\n(.*\n)*  compile with -g`)

	// Reading this object never ends.
	s.Write("stuck", "#!/bin/sh\nmkfifo object; echo \"$PWD/object(+0x10)[0x10]\" >&2; kill -SEGV $$\n")
	s.Run("ulimit -c 0; tutti -n 1 ./stuck").Exits(139).Says("was killed by SIGSEGV")
}

func TestAChildsCrashIsNotTakenForItsRanks(t *testing.T) {
	t.Parallel()
	s, crash := NewShell(t), Compile(t, testenv.Tool(t, "gcc"), "crash", "crash")
	const launch = "ulimit -c 0; tutti --backtrace -n 1 sh -c '%s fault; %s'"
	const frames = `\n    update_halo at crash.c:20\n    main at crash.c:41\n`

	s.Run(launch, crash, "kill -KILL $$").Exits(137).
		Mentions(`^  before that, rank 0's child crash\S* \(pid \d+\) crashed in:` + frames)
	s.Run(launch, crash, "exit 3").Exits(3).
		Mentions(`^  rank 0 crashed in:` + frames + `  that was its child crash\S* \(pid \d+\)$`)
	passedOn := s.Run(launch, crash, "exit $?").Exits(139).Mentions(`^  rank 0 crashed in:` + frames)
	passedOn.Check(!strings.Contains(passedOn.Stderr, "child"), "no word of a child whose status the rank has")
}

func TestBacktraceLeavesAJobAsItIs(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s, crash := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), Compile(t, testenv.Tool(t, "gcc"), "crash", "crash")
	const look = `sh -c 'ls /proc/$$/fd; ulimit -n; env | cut -d= -f1 | sort; cat'`
	plain := s.Run("ulimit -Sn 900; echo in | tutti -n 1 " + look).Succeeds()
	s.Run("ulimit -Sn 900; echo in | tutti --backtrace -n 1 " + look).Succeeds().Prints(plain.Stdout)

	// Not through a shell, which blocks signals while it forks.
	const masks = "grep -E '^(Sig[BI]|Cpus)' /proc/self/status"
	plain = s.Run("tutti -n 1 " + masks).Succeeds()
	s.Run("tutti --backtrace -n 1 " + masks).Succeeds().Prints(plain.Stdout)

	s.Run(AsNobody+"tutti --backtrace -n 1 %s thread", crash).Exits(139).Mentions("^    update_halo at crash.c:20$")
	// timeout dies of its child's signal, as a container's runtime does.
	s.Run("ulimit -c 0; tutti --backtrace -n 1 timeout 999 %s thread", crash).Exits(139).
		Mentions("^    update_halo at crash.c:20$")
	s.Run("tutti --backtrace -n 2 %s hello", MPICH5.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
	s.Run("strace -f -o /dev/null tutti --backtrace -n 1 %s fault", crash).Exits(139).
		Mentions("rank 0 has no backtrace, since it cannot be traced")
}

func TestALibrarysErrorIsNotTheProgramsAbort(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), l.Build(t, "solver")
		s.Run("tutti -n 2 %s truncate", program).Mentions(`^tutti: rank 1 .* was aborted by its MPI library .*: MPI_Recv: .*runcated`)
		s.Run("tutti -n 2 %s abort", program).Exits(3).Mentions(`^tutti: rank 1 .* called MPI_Abort with code 3 `)
	})
}

func TestOneErrorOfManyRanksIsSummedUp(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "TUTTI_KEEP_GOING=1")
	s.Write("solver.py", "def solve():\n    raise ValueError('bad mesh')\nsolve()\n")
	s.Run("tutti -n 4 %s/bin/python solver.py", testenv.Conda(t, "mpich5")).Exits(1).
		Mentions(`^  ranks 0-3: ValueError: bad mesh \(solver.py:2\)\n  -l starts`)

	s.Run("tutti -n 3 %s", Compile(t, testenv.Tool(t, "gfortran"), "bounds.f90", "bounds")).Exits(2).
		Mentions(`^  ranks 0-2: Fortran runtime error: Bad integer .*\(bounds.f90:5\)$`)
}

func TestOpenMPIsBannersAreShownOnce(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1"), OpenMPI4.Build(t, "solver")
	banners := func(r Result, text string, want int) {
		t.Helper()
		r.Check(strings.Count(r.Stderr, "\n"+text) == want, "%d of %q", want, text)
	}

	const warned = "tutti -n 3 --mca btl_tcp_if_include ib9 %s %s fine"
	once := s.Run(warned, "", program).Exits(0).Says(`^ranks 0-2 printed this 3 times, .*: WARNING: An invalid value .*ib9`)
	banners(once, "WARNING", 1)
	banners(s.Run(warned, "--mca orte_base_help_aggregate 0", program).Exits(0).Says(), "WARNING", 3)

	failed := s.Run("tutti -n 3 --mca btl nosuch,self %s fine", program).Exits(1).
		Mentions("aborted by its MPI library .*MPI_Init").Mentions(`^  before that, .*not found.*nosuch`)
	banners(failed, "A requested component", 1)
}

func TestLimitsAndWrappersAreNamed(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("ulimit -t 1; tutti -n 1 awk 'BEGIN { for (;;); }'").Exits(137).Says("killed by SIGKILL", "ulimit -t")
	s.Run("ulimit -t 100; tutti -n 1 sh -c 'kill -KILL $$'").Exits(137).Says("killed by SIGKILL")
	s.Run("ulimit -f 1; tutti -n 1 %s hello", MPICH5.Program(t)).Exits(125).Says("file too large", "ulimit -f")
	s.Run(`ulimit -c 0; tutti -n 1 sh -c 'sh -c "kill -SEGV \$\$"; exit $?'`).Exits(139).
		Mentions("^  a wrapper gives status 139 when its program is killed by SIGSEGV$")
}
