package roster

import (
	"strings"
	"testing"
)

func taskCard(step string, number int, host string) Card {
	card := cardOf(number, host)
	card.Task = Task{Step: step, Number: number}
	return card
}

// withARefusal has caller 1 refused, and caller 2 admitted. Index 3 has not called.
func withARefusal(ownStep, refusedStep string) *Roster {
	r, other := New(taskCard(ownStep, 0, "n1")), taskCard(refusedStep, 1, "n2")
	other.Command = "another"
	r.Arrive(1, other)
	r.Arrive(2, taskCard(ownStep, 2, "n3"))
	return r
}

func TestAStepIsHopelessOnlyOnceAllItsTasksHaveTheirAnswers(t *testing.T) {
	late := func(r *Roster) { r.Arrive(3, taskCard("7.0", 3, "n4")) }
	leave := func(r *Roster) { r.Leave(1) }
	for _, events := range [][]func(*Roster){{late, leave}, {leave, late}} {
		r := withARefusal("7.0", "7.0")
		events[0](r)
		early := r.Hopeless()
		events[1](r)
		if early != nil || r.Hopeless() == nil || !strings.Contains(r.Hopeless().Message, "on n2") {
			t.Errorf("got %v, and then %v", early, r.Hopeless())
		}
	}
}

func TestARefusalOutsideTheStepLeavesHope(t *testing.T) {
	for _, steps := range [][2]string{{"", ""}, {"7.0", "7.1"}} {
		r := withARefusal(steps[0], steps[1])
		r.Leave(1)
		r.Arrive(3, taskCard(steps[0], 3, "n4"))
		if r.Hopeless() != nil {
			t.Errorf("%q: got %v", steps, r.Hopeless())
		}
	}
}
