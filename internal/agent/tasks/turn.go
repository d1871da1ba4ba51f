package tasks

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"tutti/internal/sys/usersock"
)

// ErrOutOfTurn means that another launch of the same task has yet to start its rank.
var ErrOutOfTurn = errors.New("the task is starting another launch")

// TakeTurn marks a task as starting a launch, until the result is closed. Only their order tells which launches of
// the tasks' scripts belong together, so no task may be starting two. Of two that come at once, both may be refused.
func TakeTurn(step Step, task int) (io.Closer, error) {
	prefix := fmt.Sprintf("%s#%d-", stepPrefix(step), task)
	own := prefix + rand.Text()
	turn, err := usersock.Listen(own)
	if err != nil {
		return nil, fmt.Errorf("join the step: %w", err)
	}

	names, _ := usersock.Names(prefix)
	for _, name := range names {
		if name != own && isOurs(name) {
			_ = turn.Close()
			return nil, ErrOutOfTurn
		}
	}
	return turn, nil
}

func isOurs(name string) bool {
	conn, err := usersock.Dial(name)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}
