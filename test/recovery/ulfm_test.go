package recovery

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/sys/proc"
	. "tutti/test/harness"
)

var ulfmKills = flag.Int("kills", 10, "how many ranks TestSurvivorsOutliveSeededKills kills")

// member is a rank of programs/ulfm.c.
type member struct {
	pid  int
	host string
}

// members waits until the ranks have agreed for the nth time that they are so many.
func members(r *Running, size, nth int) (all []member) {
	r.T.Helper()
	for _, match := range r.AwaitOutput(fmt.Sprintf(`one of %d: pid (\d+) on (\S+)\n`, size), size*nth)[size*(nth-1):] {
		all = append(all, member{Number(r.T, match[1]), match[2]})
	}
	return all
}

func on(host string, members []member) member {
	return members[slices.IndexFunc(members, func(m member) bool { return m.host == host })]
}

func (m member) kill(t *testing.T) { Must(t, syscall.Kill(m.pid, syscall.SIGKILL)) }

// loseNode kills the rank's agent.
func (m member) loseNode(t *testing.T) {
	rank, _ := proc.Inspect(m.pid)
	Must(t, syscall.Kill(rank.Parent, syscall.SIGKILL))
}

func finishSurvivors(s *Shell, job *Running, survivors int) Result {
	s.T.Helper()
	s.Write("stop", "")
	ended := job.Wait().Exits(0)
	s.Run("rm stop")
	return ended.Check(strings.Count(ended.Stdout, fmt.Sprintf("done with %d\n", survivors)) == survivors, "%d survivors", survivors)
}

func TestSurvivorsOutliveSeededKills(t *testing.T) {
	t.Parallel()
	s, program := NewCluster(t, 3).With(QuickInit...), OpenMPI5.Build(t, "ulfm")
	random := rand.New(rand.NewPCG(*Seed, 0))
	for left := *ulfmKills; left > 0 && !t.Failed(); {
		hosts := Pick(random, "n1:5", "n1:2,n2:2,n3:1", "n1:1,n2:1,n3:3")
		job := s.Start("tutti --with-ft ulfm -host %s %s 0", hosts, program)
		size := 5
		for range min(left, 1+random.IntN(4)) {
			victim := Pick(random, members(job, size, 1)...)
			time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
			victim.kill(t)
			size, left = size-1, left-1
		}
		members(job, size, 1)
		ended := finishSurvivors(s, job, size)
		ended.Check(strings.Count(ended.Stderr, "was killed by SIGKILL") == 5-size, "a line for each death")
	}
}

func TestSurvivorsOutliveNodesAndSpawnReplacements(t *testing.T) {
	ForTransports(t, 4, func(t *testing.T, s *Shell, via Transport) {
		s, program := s.With(QuickInit...), OpenMPI5.Build(t, "ulfm")
		job := s.Start(via.Tutti(4, "--with-ft mpi --fan-out 1 -n 5 %s 0 replace 2>&1", program))
		on("n3", members(job, 5, 1)).kill(t) // the only rank of its node
		job.AwaitOutput("tutti: rank 4 on n3 was killed by SIGKILL", 1)
		on("n1", members(job, 5, 2)).loseNode(t)
		job.AwaitOutput("tutti: lost n1: .*\ntutti: ranks 0-1: gone with it", 1)
		on("n2", members(job, 5, 3)).kill(t)
		members(job, 5, 4)
		finishSurvivors(s, job, 5)
		s.AwaitNothingLeft()
	})
}

func TestATolerantJobCanStillFail(t *testing.T) {
	t.Parallel()
	s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "TUTTI_WITH_FT=ulfm"), OpenMPI5.Build(t, "ulfm")
	job := s.Start("tutti -n 2 %s 0", program)
	for _, m := range members(job, 2, 1) {
		m.kill(t)
	}
	job.Wait().Exits(137).Says("killed by SIGKILL", "killed by SIGKILL")

	s.Run("tutti -n 2 sh -c '[ $TUTTI_RANK = 0 ] && exec %s 0; exit 3'", program).Exits(3)
	// Rank 0 dies in MPI_Init, where it waits for the other.
	s.Run("tutti -n 2 sh -c '[ $TUTTI_RANK = 0 ] && exec timeout -s KILL 2 %s 0; exec sleep 9999'", program).Exits(137)
	s.Run("tutti -n 2 sh -c '%s 1; exit $TUTTI_RANK'", program).Exits(1)
	s.Run("tutti -n 2 %s abort", OpenMPI5.Build(t, "solver")).Exits(3)
	for l, name := range map[Library]string{MPICH5: "MPICH", OpenMPI4: "Open MPI 4", IntelMPI: "Intel MPI"} {
		s.Run("tutti -n 2 %s hang", l.Build(t, "solver")).Exits(125).Says("^--with-ft: .* uses "+name, "Open MPI 5")
		s.Run("tutti -n 2 sh -c '%s hang'", l.Build(t, "solver")).Exits(125).Mentions("--with-ft: rank . uses " + name)
	}
}
