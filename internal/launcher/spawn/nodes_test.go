package spawn

import (
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

// withIdleNodes returns a launch whose manager fills n1, beside n2 and n3 of which nothing is known.
func withIdleNodes(t *testing.T) *launcher {
	l := begin(t, Config{}, specOf(program(4)))
	for _, name := range []string{"n2", "n3"} {
		l.nodes.all = append(l.nodes.all, place.Node{Host: job.Host{Name: name, Slots: 4, Limited: true}, Spare: true})
	}
	return l
}

func (l *launcher) becomesReady(node int) {
	l.nodes.all[node].Topology = l.nodes.all[0].Topology
	l.Grown()
}

func TestASpawnStartsOnlyTheNodesThatItNeeds(t *testing.T) {
	l := withIdleNodes(t)
	l.ask(spawnOf(manager, program(2)))
	l.ask(spawnOf(manager, program(2)))
	l.expect("grow [1]")

	l.becomesReady(1)
	l.expect("launch 2", "launch 3")
	equal(t, "needed", l.nodes.needed, []int{1, 1})
}

func TestASpawnGoesRoundANodeThatFails(t *testing.T) {
	l := withIdleNodes(t)
	l.ask(spawnOf(manager, program(1)))
	l.expect("grow [1]")

	l.nodes.givenUp = map[int]*job.Failure{1: job.Errorf("n2 is down")}
	l.Grown()
	l.expect("warn [spawning on other nodes: n2 is down]", "grow [2]")
	l.becomesReady(2)
	l.expect("launch 2")
}

func TestASpawnOntoANodeThatFailsIsRefusedWithItsReason(t *testing.T) {
	l, app := withIdleNodes(t), program(1)
	app.Hosts = []job.Host{{Name: "n3"}}
	l.ask(spawnOf(manager, app))
	l.expect("grow [2]")

	l.nodes.givenUp = map[int]*job.Failure{2: job.Errorf("n3 is down")}
	l.Grown()
	l.expect("say MPI_Comm_spawn was refused: n3 is down", "1 failed")
}
