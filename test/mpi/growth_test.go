package mpi

import (
	"fmt"
	"path/filepath"
	"testing"

	. "tutti/test/harness"
)

// countAgents counts those on each node.
func countAgents(s *Shell) string {
	var counts []int
	for _, node := range s.Cluster.Nodes[1:] {
		directories, _ := filepath.Glob(s.Cluster.File(node, "/dev/shm/tutti*"))
		counts = append(counts, len(directories))
	}
	return fmt.Sprint(counts)
}

func TestNodesWithNoRankGetNoAgent(t *testing.T) {
	ForTransports(t, 3, func(t *testing.T, s *Shell, via Transport) {
		s.Write("app", "#!/bin/sh\necho ready\nuntil [ -e go ]; do sleep .05; done\n")
		launch := s.Start(via.Tutti(3, "-n 3 ./app"))
		launch.AwaitOutput("ready", 3)

		got := countAgents(s)
		s.Write("go", "")
		launch.Wait().Succeeds()
		if got != "[1 1 0]" {
			t.Errorf("the nodes have %s agents", got)
		}
	})
}

func TestANodeThatIsDownMattersOnlyIfItIsNeeded(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(QuickInit...).With("TUTTI_OVERSUBSCRIBE=0")
	// With so long a timeout, waiting for the node would be a hang.
	const patient = "tutti --node-timeout 9999 --topology 'core:2 pu:1' "
	s.Write("mute", "#!/bin/sh\ncase $* in *ghost*) exec sleep 9999; esac\nexec ssh \"$@\"\n")
	s.Run(patient + "--ssh ./mute -host n1:1,ghost:1 -n 1 hostname").Succeeds().Prints("n1\n")
	s.Write("hosts", "n1\nn2\nghost\n")
	s.Run(patient+"--ssh ./mute -hostfile hosts -n 3 hostname").Succeeds().PrintsLines("n1", "n1", "n2")
	s.Run("tutti -host n1:1,ghost:1 -n 2 true").Exits(125).Mentions("^tutti: .*ghost")

	spawn := "tutti -host n1:1,ghost:1,n2:1 -n 1 %s spawn %[1]s 1 child"
	program := OpenMPI5.Build(t, "dynamic")
	s.Run(spawn, program).Exits(0).Shows("^child 0 of 1 app 0 on n2").Says("^warning: spawning on other nodes: .*ghost")
	s.Run(spawn+" host ghost", program).Exits(0).Prints("spawn failed\n").
		Mentions("^tutti: MPI_Comm_spawn was refused: .*ghost")
}

// The launcher has no NIC, and so learns of the fabric only from its first step.
func TestOnSlingshotAChildIsInItsParentsStep(t *testing.T) {
	t.Parallel()
	s, program := NewSlingshotCluster(t, 3, "cxi14").With(QuickInit...), OpenMPI4.Build(t, "dynamic")
	s.Write("app", "#!/bin/sh\necho $(hostname) $SLURM_STEP_NODELIST $SLINGSHOT_VNIS\nexec \"$@\"\n")
	s.Write("child", "#!/bin/sh\nexec ./app "+program+" quiet\n")

	s.Run(Salloc.Tutti(3, "-n 1 ./app %s spawn ./child 1 x host n3", program)).Succeeds().
		PrintsLines("n1 n[1-3] 2011,4001", "n3 n[1-3] 2011,4001", "parent has 1 children")
	s.Run(Salloc.Tutti(3, "--no-spawn -N 1 -n 2 ./app true")).Succeeds().
		PrintsLines("n1 n[1-2] 2020,4002", "n2 n[1-2] 2020,4002")
}
