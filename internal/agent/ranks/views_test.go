package ranks

import (
	"slices"
	"testing"
)

func TestFencesWaitInOrderForTheViewsThatAreBeingTaken(t *testing.T) {
	var entered []int
	gate := viewGate{taking: 2}
	expect := func(want ...int) {
		t.Helper()
		if !slices.Equal(entered, want) {
			t.Errorf("got the fences %v, want %v", entered, want)
		}
	}

	gate.pass(func() { entered = append(entered, 1) })
	gate.taken()
	gate.pass(func() { entered = append(entered, 2) })
	expect()

	gate.taken()
	gate.pass(func() { entered = append(entered, 3) })
	expect(1, 2, 3)
}
