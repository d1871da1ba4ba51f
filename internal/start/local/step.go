package local

import (
	"context"
	"os"
	"sync"
	"syscall"

	"tutti/internal/start"
	"tutti/internal/start/keeper"
	"tutti/internal/sys/proc"
)

// startUnderStep starts a keeper whose stdin brings the scheduler's signals.
func (m Method) startUnderStep() (start.Conn, error) {
	pipe, err := proc.PipeTo()
	if err != nil {
		return nil, keeper.StartFailure(err)
	}
	c, err := m.startChild(pipe.Theirs)
	if err != nil {
		pipe.Discard()
		return nil, err
	}
	pipe.Handed()

	c.warned = make(chan struct{})
	go c.relay(pipe.Ours)
	return c, nil
}

// relay lasts as long as the keeper.
func (c conn) relay(pipe *os.File) {
	defer pipe.Close()
	warn := sync.OnceFunc(func() { close(c.warned) })
	for {
		select {
		case signal := <-c.method.StepSignals:
			if signal == syscall.SIGTERM {
				warn()
			}
			keeper.Relay(pipe, signal)
		case <-c.process.Done():
			return
		}
	}
}

// awaitIfWarned leaves it to the scheduler to end ranks that have had its SIGTERM.
func (c conn) awaitIfWarned(ctx context.Context) {
	select {
	case <-c.warned:
	default:
		return
	}

	select {
	case <-c.process.Done():
	case <-ctx.Done():
	}
}
