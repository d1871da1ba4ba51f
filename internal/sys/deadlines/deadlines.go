// Package deadlines measures a wait for another process in ticks, so that time during which the waiting process was
// suspended hardly counts. With a plain deadline it would wake up and blame its peers.
package deadlines

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Ticks is how many make up a limit.
const Ticks = 8

// Step returns the time between two ticks.
func Step(limit time.Duration) time.Duration { return max(limit/Ticks, time.Millisecond) }

// Wait is for pure cores, and reads no clock. The zero value never ends.
type Wait struct {
	step time.Duration
	left int
	due  time.Time
}

// Begin starts a wait.
func Begin(now time.Time, limit time.Duration) Wait {
	return Wait{step: Step(limit), left: Ticks, due: now.Add(Step(limit))}
}

// Due returns when Tick is next to be called, or zero.
func (w *Wait) Due() time.Time { return w.due }

// Tick reports whether the wait has just run out.
func (w *Wait) Tick(now time.Time) bool {
	if w.due.IsZero() || now.Before(w.due) {
		return false
	}
	w.left--
	w.due = now.Add(w.step)
	if w.left > 0 {
		return false
	}
	*w = Wait{}
	return true
}

// Earliest returns the first of some deadlines, of which zero means none.
func Earliest(deadlines ...time.Time) (first time.Time) {
	for _, deadline := range deadlines {
		if first.IsZero() || !deadline.IsZero() && deadline.Before(first) {
			first = deadline
		}
	}
	return first
}

var errOverdue = errors.New("no answer")

// WithLimit is context.WithTimeout in ticks.
func WithLimit(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for range Ticks {
			select {
			case <-ctx.Done():
				return
			case <-time.After(Step(limit)):
			}
		}
		cancel(errOverdue)
	}()
	return ctx, func() { cancel(nil) }
}

// Overdue reports whether a context has ended by reaching the limit of WithLimit.
func Overdue(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errOverdue) }

// WaitFor waits for some goroutines, but leaves those that are stuck after a limit.
func WaitFor(workers *sync.WaitGroup, limit time.Duration) (finished bool) {
	done := make(chan struct{})
	go func() {
		workers.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
