package launcher

import (
	"context"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/console"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
)

// event is what one of the launcher's own goroutines tells the loop. Exactly one field is set.
type event struct {
	console  console.Event
	planned  *firstJob
	placed   *placement
	failure  *job.Failure
	eviction start.Reason
	// whereabouts are those of a script's launches.
	whereabouts *string
}

// placement is the outcome of a dynamic.Place.
type placement struct {
	plan        *job.Plan
	reservation Reservation
	err         error
}

// tasks runs the work that would block the loop.
type tasks struct {
	events  chan event
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

func newTasks() *tasks {
	t := &tasks{events: make(chan event, 1024)}
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

func (t *tasks) post(e event) {
	select {
	case t.events <- e:
	case <-t.life.Done():
	}
}

// close waits only briefly for a plan that nobody wants any more,
// or for a read of stdin that another reader has beaten.
func (t *tasks) close() {
	t.end()
	deadlines.WaitFor(&t.workers, time.Second)
}
