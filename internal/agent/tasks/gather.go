package tasks

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"tutti/internal/job/topo"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/usersock"
	"tutti/internal/tree/wire"
)

// Gather waits for all the tasks of this node, within a limit or until stopping is closed. Those that came are
// returned even with an error, to be dismissed. signalled gets the scheduler's signals, which the first task relays.
func Gather(
	step Step, host string, limit time.Duration, stopping <-chan struct{}, signalled func(wire.Signal),
) (Tasks, error) {
	listener, err := listen(step)
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the tasks on %s: %w", host, err)
	}

	ctx, cancel := deadlines.WithLimit(context.Background(), limit)
	r := &reception{step: step, signalled: signalled, joined: make(chan *Task)}
	r.workers.Go(func() { r.admit(ctx, listener) })
	r.workers.Go(func() { cancelAfterStop(ctx, stopping, cancel) })
	defer func() {
		cancel()
		_ = listener.Close()
		r.workers.Wait()
	}()

	tasks, missing := Tasks{}, slices.Clone(step.Tasks)
	for len(missing) > 0 {
		select {
		case t := <-r.joined:
			i := slices.Index(missing, t.Task)
			if i < 0 {
				t.turnAway()
				continue
			}
			tasks[t.Task] = t
			missing = slices.Delete(missing, i, i+1)
		case <-ctx.Done():
			failure := start.MissingTask("task "+topo.Ranges(slices.Values(missing))+" on "+host, limit)
			failure.Host = host
			return tasks, failure
		}
	}
	return tasks, nil
}

// cancelAfterStop leaves a moment in which the tasks that are on their way still get their goodbye.
func cancelAfterStop(ctx context.Context, stopping <-chan struct{}, cancel context.CancelFunc) {
	select {
	case <-stopping:
	case <-ctx.Done():
	}
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	cancel()
}

// reception greets each task in a goroutine of its own, so that one which has stopped holds up no other.
// Only processes of this user and this step get one.
type reception struct {
	step      Step
	signalled func(wire.Signal)
	joined    chan *Task
	workers   sync.WaitGroup
}

func (r *reception) admit(ctx context.Context, listener *usersock.Listener) {
	for {
		conn, err := accept(r.step, listener)
		if err != nil {
			return
		}
		r.workers.Go(func() { r.greet(ctx, conn) })
	}
}

func (r *reception) greet(ctx context.Context, conn *net.UnixConn) {
	pmi := receiveFile(ctx, conn)
	if pmi == nil {
		_ = conn.Close()
		return
	}

	t := newTask(conn, pmi, r.signalled)
	var first *wire.Message
	select {
	case first = <-t.news:
	case <-ctx.Done():
	}
	if first == nil || first.Join == nil {
		t.turnAway()
		return
	}

	t.Join = *first.Join
	select {
	case r.joined <- t:
	case <-ctx.Done():
		t.turnAway()
	}
}

func (t *Task) turnAway() {
	t.link.Close()
	_ = t.PMI.Close()
}
