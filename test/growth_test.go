package test

import (
	"fmt"
	"path/filepath"
	"testing"
)

// countAgents counts those on each node.
func countAgents(s *shell) string {
	var counts []int
	for _, node := range s.cluster.nodes[1:] {
		directories, _ := filepath.Glob(s.cluster.file(node, "/dev/shm/tutti*"))
		counts = append(counts, len(directories))
	}
	return fmt.Sprint(counts)
}

func TestNodesWithNoRankGetNoAgent(t *testing.T) {
	forTransports(t, 3, func(t *testing.T, s *shell, via transport) {
		s.write("app", "#!/bin/sh\necho ready\nuntil [ -e go ]; do sleep .05; done\n")
		launch := s.start(via.tutti(3, "-n 3 ./app"))
		launch.awaitOutput("ready", 3)

		got := countAgents(s)
		s.write("go", "")
		launch.wait().succeeds()
		if got != "[1 1 0]" {
			t.Errorf("the nodes have %s agents", got)
		}
	})
}

func TestANodeThatIsDownMattersOnlyIfItIsNeeded(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(quickInit...).with("TUTTI_OVERSUBSCRIBE=0")
	// With so long a timeout, waiting for the node would be a hang.
	const patient = "tutti --node-timeout 9999 --topology 'core:2 pu:1' "
	s.write("mute", "#!/bin/sh\ncase $* in *ghost*) exec sleep 9999; esac\nexec ssh \"$@\"\n")
	s.run(patient + "--ssh ./mute -host n1:1,ghost:1 -n 1 hostname").succeeds().prints("n1\n")
	s.write("hosts", "n1\nn2\nghost\n")
	s.run(patient+"--ssh ./mute -hostfile hosts -n 3 hostname").succeeds().printsLines("n1", "n1", "n2")
	s.run("tutti -host n1:1,ghost:1 -n 2 true").exits(125).mentions("^tutti: .*ghost")

	spawn := "tutti -host n1:1,ghost:1,n2:1 -n 1 %s spawn %[1]s 1 child"
	program := openMPI5.build(t, "dynamic")
	s.run(spawn, program).exits(0).shows("^child 0 of 1 app 0 on n2").says("^warning: spawning on other nodes: .*ghost")
	s.run(spawn+" host ghost", program).exits(0).prints("spawn failed\n").
		mentions("^tutti: MPI_Comm_spawn was refused: .*ghost")
}

// The launcher has no NIC, and so learns of the fabric only from its first step.
func TestOnSlingshotAChildIsInItsParentsStep(t *testing.T) {
	t.Parallel()
	s, program := newSlingshotCluster(t, 3, "cxi14").with(quickInit...), openMPI4.build(t, "dynamic")
	s.write("app", "#!/bin/sh\necho $(hostname) $SLURM_STEP_NODELIST $SLINGSHOT_VNIS\nexec \"$@\"\n")
	s.write("child", "#!/bin/sh\nexec ./app "+program+" quiet\n")

	s.run(salloc.tutti(3, "-n 1 ./app %s spawn ./child 1 x host n3", program)).succeeds().
		printsLines("n1 n[1-3] 2011,4001", "n3 n[1-3] 2011,4001", "parent has 1 children")
	s.run(salloc.tutti(3, "--no-spawn -N 1 -n 2 ./app true")).succeeds().
		printsLines("n1 n[1-2] 2020,4002", "n2 n[1-2] 2020,4002")
}
