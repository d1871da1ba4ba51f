package test

import (
	"strings"
	"testing"

	"tutti/test/testenv"
)

const crashSite = `^  rank 1 crashed in:\n    update_halo at solver.c:8\n    main at solver.c:19\n`

func TestACrashIsTracedToItsLine(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), l.build(t, "solver")
		s.run("ulimit -c 0; tutti --backtrace -n 2 %s crash", program).exits(139).mentions(crashSite)
		if l == openMPI4 || l == openMPI5 || l == mpich4 { // which print raw frames
			s.run("ulimit -c 0; tutti -n 2 %s crash", program).exits(139).mentions(crashSite)
		}
	})
}

func TestACrashIsNotBlamedOnTheNetwork(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(quickInit...)
	// Rank 0 connects only once its peer has died.
	const late = "tutti --keep-going --idle-timeout 5 -host n1,n2 -n 2 sh -c '%s unnoticed-crash; touch crashed; exit 3'"
	r := s.run(late, openMPI5.build(t, "solver")).exits(3).mentions("failed to TCP connect to a peer")
	r.check(!strings.Contains(r.stderr, "cannot reach each other"), "no word of the interface")
}

func TestACrashIsResolvedOnItsOwnNode(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		s, program := s.with(quickInit...), binDir+"/"+openMPI4.build(t, "solver")
		s.on("n1").run("cp %s /run/app", program).succeeds()
		s.on("n2").run("cp %s /run/app", program).succeeds()
		s.run(via.tutti(2, "-ppn 1 -n 2 /run/app crash")).exits(139).mentions(crashSite)
		s.run(via.tutti(2, "--backtrace -ppn 1 -n 2 sh -c '/run/app crash 2>&-; :'")).exits(1).mentions(crashSite).
			mentions("^  the program under that wrapper may have crashed")
	})
}

func TestACrashWithoutDebugInformation(t *testing.T) {
	t.Parallel()
	s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), binDir+"/"+openMPI4.build(t, "solver")
	s.run("strip -g %s -o plain; strip %[1]s -o bare", program).succeeds()
	s.run("tutti -n 2 ./plain crash").exits(139).mentions(`^    update_halo\n    main\n  compile with -g`)
	s.run("tutti -n 2 ./bare crash").exits(139).mentions(`^    bare\+0x[0-9a-f]+\n(.*\n)*  compile with -g`)

	// Reading this object never ends.
	s.write("stuck", "#!/bin/sh\nmkfifo object; echo \"$PWD/object(+0x10)[0x10]\" >&2; kill -SEGV $$\n")
	s.run("ulimit -c 0; tutti -n 1 ./stuck").exits(139).says("was killed by SIGSEGV")
}

func TestAChildsCrashIsNotTakenForItsRanks(t *testing.T) {
	t.Parallel()
	s, crash := newShell(t), compile(t, testenv.Tool(t, "gcc"), "crash", "crash")
	const launch = "ulimit -c 0; tutti --backtrace -n 1 sh -c '%s fault; %s'"
	const frames = `\n    update_halo at crash.c:20\n    main at crash.c:41\n`

	s.run(launch, crash, "kill -KILL $$").exits(137).
		mentions(`^  before that, rank 0's child crash\S* \(pid \d+\) crashed in:` + frames)
	s.run(launch, crash, "exit 3").exits(3).
		mentions(`^  rank 0 crashed in:` + frames + `  that was its child crash\S* \(pid \d+\)$`)
	passedOn := s.run(launch, crash, "exit $?").exits(139).mentions(`^  rank 0 crashed in:` + frames)
	passedOn.check(!strings.Contains(passedOn.stderr, "child"), "no word of a child whose status the rank has")
}

func TestBacktraceLeavesAJobAsItIs(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s, crash := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), compile(t, testenv.Tool(t, "gcc"), "crash", "crash")
	const look = `sh -c 'ls /proc/$$/fd; ulimit -n; env | cut -d= -f1 | sort; cat'`
	plain := s.run("ulimit -Sn 900; echo in | tutti -n 1 " + look).succeeds()
	s.run("ulimit -Sn 900; echo in | tutti --backtrace -n 1 " + look).succeeds().prints(plain.stdout)

	// Not through a shell, which blocks signals while it forks.
	const masks = "grep -E '^(Sig[BI]|Cpus)' /proc/self/status"
	plain = s.run("tutti -n 1 " + masks).succeeds()
	s.run("tutti --backtrace -n 1 " + masks).succeeds().prints(plain.stdout)

	s.run(asNobody+"tutti --backtrace -n 1 %s thread", crash).exits(139).mentions("^    update_halo at crash.c:20$")
	// timeout dies of its child's signal, as a container's runtime does.
	s.run("ulimit -c 0; tutti --backtrace -n 1 timeout 999 %s thread", crash).exits(139).
		mentions("^    update_halo at crash.c:20$")
	s.run("tutti --backtrace -n 2 %s hello", mpich5.program(t)).succeeds().printsLines(hellos(2)...)
	s.run("strace -f -o /dev/null tutti --backtrace -n 1 %s fault", crash).exits(139).
		mentions("rank 0 has no backtrace, since it cannot be traced")
}

func TestALibrarysErrorIsNotTheProgramsAbort(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), l.build(t, "solver")
		s.run("tutti -n 2 %s truncate", program).mentions(`^tutti: rank 1 .* was aborted by its MPI library .*: MPI_Recv: .*runcated`)
		s.run("tutti -n 2 %s abort", program).exits(3).mentions(`^tutti: rank 1 .* called MPI_Abort with code 3 `)
	})
}

func TestOneErrorOfManyRanksIsSummedUp(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1", "TUTTI_KEEP_GOING=1")
	s.write("solver.py", "def solve():\n    raise ValueError('bad mesh')\nsolve()\n")
	s.run("tutti -n 4 %s/bin/python solver.py", testenv.Conda(t, "mpich5")).exits(1).
		mentions(`^  ranks 0-3: ValueError: bad mesh \(solver.py:2\)\n  -l starts`)

	s.run("tutti -n 3 %s", compile(t, testenv.Tool(t, "gfortran"), "bounds.f90", "bounds")).exits(2).
		mentions(`^  ranks 0-2: Fortran runtime error: Bad integer .*\(bounds.f90:5\)$`)
}

func TestOpenMPIsBannersAreShownOnce(t *testing.T) {
	t.Parallel()
	s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1"), openMPI4.build(t, "solver")
	banners := func(r result, text string, want int) {
		t.Helper()
		r.check(strings.Count(r.stderr, "\n"+text) == want, "%d of %q", want, text)
	}

	const warned = "tutti -n 3 --mca btl_tcp_if_include ib9 %s %s fine"
	once := s.run(warned, "", program).exits(0).says(`^ranks 0-2 printed this 3 times, .*: WARNING: An invalid value .*ib9`)
	banners(once, "WARNING", 1)
	banners(s.run(warned, "--mca orte_base_help_aggregate 0", program).exits(0).says(), "WARNING", 3)

	failed := s.run("tutti -n 3 --mca btl nosuch,self %s fine", program).exits(1).
		mentions("aborted by its MPI library .*MPI_Init").mentions(`^  before that, .*not found.*nosuch`)
	banners(failed, "A requested component", 1)
}

func TestLimitsAndWrappersAreNamed(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("ulimit -t 1; tutti -n 1 awk 'BEGIN { for (;;); }'").exits(137).says("killed by SIGKILL", "ulimit -t")
	s.run("ulimit -t 100; tutti -n 1 sh -c 'kill -KILL $$'").exits(137).says("killed by SIGKILL")
	s.run("ulimit -f 1; tutti -n 1 %s hello", mpich5.program(t)).exits(125).says("file too large", "ulimit -f")
	s.run(`ulimit -c 0; tutti -n 1 sh -c 'sh -c "kill -SEGV \$\$"; exit $?'`).exits(139).
		mentions("^  a wrapper gives status 139 when its program is killed by SIGSEGV$")
}
