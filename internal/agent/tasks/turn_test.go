package tasks

import (
	"errors"
	"testing"
)

func TestATaskStartsOneLaunchAtATime(t *testing.T) {
	step := newStep(1, 11)
	take := func(step Step, task int, want error) func() error {
		t.Helper()
		turn, err := TakeTurn(step, task)
		if !errors.Is(err, want) {
			t.Fatalf("task %d got %v, want %v", task, err, want)
		}
		if err != nil {
			return nil
		}
		t.Cleanup(func() { _ = turn.Close() })
		return turn.Close
	}

	take(step, 11, nil)
	take(newStep(1), 1, nil)
	end := take(step, 1, nil)
	take(step, 1, ErrOutOfTurn)

	_ = end()
	take(step, 1, nil)
}
