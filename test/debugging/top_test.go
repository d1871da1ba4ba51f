package debugging

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestTopFindsTheRankThatOthersWaitFor(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	job := s.Start("exec tutti -n 2 %s imbalance 9999", MPICH5.Build(t, "slow"))
	job.AwaitOutput("ready", 2)
	id := fmt.Sprint(job.Cmd.Process.Pid)

	awaitStatus(s, "tutti status --json "+id, `"cpu_percent":([1-9]|0\.).*"rss":\d{7,9},.*"threads":[1-9]`)
	answer := s.Run("tutti status --json " + id).Succeeds()
	answer.Check(!strings.Contains(answer.Stdout, "mpi_share"), "no stack to be sampled")

	awaitStatus(s, "tutti top "+id, `(?m)\Ajob \d+, for (?s:.*)^RANK .*\n +1 .* less in MPI\n +0 .*\n\z`)
	s.Run("tutti top --json " + id).Succeeds().Shows(`"rank":0,.*"cpu_percent":.*"mpi_share":.*"rank":1,`)
	job.Interrupt().Exits(143)
	s.Run("tutti top pid:"+id).Exits(125).Says("is no tutti of yours", "tutti status")
}

func TestTopWatchesAPoolFromTheLoginNodeInOneStep(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("gate", "#!/bin/sh\necho up; until [ -e $1 ]; do sleep .2; done\n")
	s.Write("jobs", "-n 2 ./gate a\n-n 1 ./gate b\n")
	s.Write("job", "#!/bin/sh\nexec tutti pool --jobs jobs --log log\n")
	id := strings.TrimSpace(s.Run("sbatch --parsable -N 2 --exclusive -o out job").Stdout)
	Await(t, "all ranks", func() bool { return s.Run("grep -c up out").Stdout == "3\n" })
	steps := func() string { return s.Run("squeue -h -s -j %s -o %%i", id).Stdout }
	before := steps()

	screen := s.Terminal()
	screen.Press(fmt.Sprintf("TERM=xterm sh -c 'echo $$ >pid; exec tutti top %s'\n", id))
	screen.AwaitOutput(`3 ranks on 2 nodes: \d+% CPU`, 1)
	screen.AwaitOutput(`\d+\.2 +0 +n\d`, 1)
	during := steps()
	shown := len(screen.AwaitOutput("q quits", 1))
	screen.AwaitOutput("q quits", shown+1)
	if during == before || steps() != during {
		t.Errorf("the steps were %q, then %q and then %q", before, during, steps())
	}

	s.Run("kill -KILL $(cat pid)").Succeeds()
	Await(t, "the end of top's step", func() bool { return steps() == before })

	screen.Press(fmt.Sprintf("TERM=xterm tutti top %s.2; echo status $?\n", id))
	screen.AwaitOutput(`1 rank on 1 node`, 1)
	s.Run("touch b")
	screen.AwaitOutput(`job `+id+`\.2 has ended\s+status 0`, 1)

	screen.Press(fmt.Sprintf("TERM=xterm tutti top %s; echo status $?\n", id))
	screen.AwaitOutput(`2 ranks on 1 node`, 1)
	s.Run("touch a")
	screen.AwaitOutput(`pool \d+ has ended\s+status 0`, 1)
	s.AwaitIdleNodes()
}
