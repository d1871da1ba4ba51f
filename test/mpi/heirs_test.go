package mpi

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	. "tutti/test/harness"
)

// Each program outlasts the grace period, which is all that another child would get.
func TestAnMPIProgramGoesOnAsTheRankThatLeftIt(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...), l.Build(t, "heir")
		const (
			launch        = "tutti --grace 0.1 -n 2 sh -c "
			onceItsJoined = "until [ -e joined.$$ ]; do sleep 0.01; done"
			bothDone      = "done\ndone\n"
		)

		s.Run(launch+"'%s $$ 0 & %s'", program, onceItsJoined).Succeeds().Prints(bothDone)
		s.Run(launch+"'setsid -f %s $$ 0; %s'", program, onceItsJoined).Succeeds().Prints(bothDone)
		s.Run(launch+"'exec setsid %s $$ 0'", program).Succeeds().Prints(bothDone)
		s.Run("tutti -n 2 sh -c '%s $$ $((TUTTI_RANK * 5)) &'", program).Exits(5).Mentions("rank 1 .* exited with status 5")
	})
}

// A lease stands in for a slow file system: whoever opens the file sleeps until the test lets go of it.
func TestADetachedProgramThatIsSlowToLoadGoesOnAsItsRank(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t).With(QuickInit...), MPICH5.Build(t, "heir")
	slow, err := os.Create(filepath.Join(s.Dir, "slow"))
	Must(t, err)
	defer slow.Close()
	_, err = unix.FcntlInt(slow.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	Must(t, err)

	job := s.Start(`tutti --grace 1000 -n 1 sh -c 'setsid sh -c "echo loading; cat slow; exec %s $$ 5" &'`, program)
	job.AwaitOutput("loading", 1)
	time.Sleep(2 * time.Second) // A daemon would be dead by then.
	_, err = unix.FcntlInt(slow.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	Must(t, err)
	job.Wait().Exits(5).Prints("loading\ndone\n")
}

func TestAProgramThatOnlyLoadsAnMPIIsNamedAndKilled(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("wrapper", `#!/bin/sh
mkfifo loaded
setsid python3 -c 'import ctypes, time; ctypes.CDLL("libmpich.so.12"); open("loaded", "w").close(); time.sleep(1000)' &
cat loaded`)
	s.Run("tutti --grace 0.2 -n 1 ./wrapper").Exits(0).Mentions("^tutti: warning: killed python3 on ")
}

// A profiler that links an MPI brings it into every command. A launch that waits for the daemon fails the test.
func TestADaemonWithAPreloadedMPIDiesAtOnce(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("wrapper", `#!/bin/sh
mkfifo loaded
LD_PRELOAD=libmpich.so.12 setsid sh -c ': >loaded; while :; do LD_PRELOAD= sleep 1000; done' >log 2>&1 &
cat loaded`)
	s.Run("tutti --grace 1000 -n 1 ./wrapper").Succeeds()
}

// The grace period is so long that a launch which waits for it fails the test.
func TestAProgramThatStartsAfterItsRankHasEndedStillCounts(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH5}, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "TUTTI_GRACE=1000"), BinDir+"/"+l.Build(t, "solver")
		s.Write("wrapper", "#!/bin/sh\n(sleep 0.3; exec \"$@\") &\n")

		s.Run("tutti -n 2 ./wrapper %s fine", program).Succeeds()
		s.Run("tutti -n 2 ./wrapper %s abort", program).Exits(3).Mentions("called MPI_Abort with code 3")
		findsSingletons(s.Run("tutti -n 2 ./wrapper %s %s hang", cleanEnv, program), "solver")
		findsSingletons(s.Run("tutti -n 2 setsid %s %s hang", cleanEnv, program), "solver")
	})
}
