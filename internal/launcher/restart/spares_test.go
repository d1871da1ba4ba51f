package restart

import (
	"fmt"
	"testing"
	"time"

	"tutti/internal/job/place"
)

func TestLostNodesAreWantedBackOnlyWhereSparesAreTooFew(t *testing.T) {
	for want, nodes := range map[string][]place.Node{
		"2 [0 1]": {{}, {}, {Spare: true}},
		"1 [0 1]": {{}, {}, {}},
		"0 [0 1]": {{}, {}, {}, {}, {}},
	} {
		s := New(Config{Max: 1})
		fail(s, epoch, epoch, 0, 1)
		if got := fmt.Sprint(s.Shortage(nodes)); got != want {
			t.Errorf("with %d nodes, got the shortage and candidates %s, want %s", len(nodes), got, want)
		}
	}
}

func TestANodeIsTakenBackOnceForEachRestart(t *testing.T) {
	s, nodes := New(Config{Max: 2}), make([]place.Node, 2)
	fail(s, epoch, epoch, 1)
	s.Readmit([]int{1})
	got := fmt.Sprintln(s.Shortage(nodes))

	ending := Ending{Failure: noStart, Blamed: []int{1}}
	s.Judge(epoch, ending)
	s.End(epoch, ending)
	got += fmt.Sprintln(s.Shortage(nodes))

	fail(s, epoch, epoch)
	got += fmt.Sprintln(s.Shortage(nodes))
	if want := "0 []\n1 []\n1 [1]\n"; got != want {
		t.Errorf("got the shortages and candidates %q, want %q", got, want)
	}
}

func TestANodeThatComesBackDoesNotEndTheWaitForItsOldRanks(t *testing.T) {
	s := New(Config{Max: 1})
	s.Begin(planOn(0, 1))
	s.Use(s.Plan.Layout)
	ending := Ending{
		Failure: crash, Lost: []int{1}, Cutoffs: []Cutoff{{At: epoch, Node: 1}}, Tree: Tree{time.Minute, 32},
	}
	s.Judge(epoch, ending)
	s.End(epoch, ending)

	s.Readmit([]int{1})
	step := s.Replaced(epoch, nil)
	if step.At.Sub(epoch) < time.Minute || len(step.Awaited) != 1 {
		t.Errorf("got the step %+v, want a wait for node 1's own timeout", step)
	}
}
