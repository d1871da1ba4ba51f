package control

import (
	"time"

	"tutti/internal/sys/deadlines"
)

// idleness measures the time since a job last wrote anything. It begins once all ranks run.
type idleness struct {
	// limit is zero where any time is allowed.
	limit time.Duration
	since time.Time
	wait  deadlines.Wait
}

func (i *idleness) begin(now time.Time) {
	if i.limit > 0 {
		i.since, i.wait = now, deadlines.Begin(now, i.limit)
	}
}

func (i *idleness) active(at time.Time) {
	if !i.since.IsZero() && at.After(i.since) {
		i.begin(at)
	}
}
