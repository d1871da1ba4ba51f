package showcmd

import (
	"slices"
	"time"

	"tutti/internal/command/poollog"
)

// run is what one pool has added to a log.
type run struct {
	records      []*poollog.Record
	began, ended time.Time
	// cores is 0 if the records do not say.
	cores int
}

// splitRuns relies on the lock by which only one pool at a time writes to a log.
func splitRuns(records []*poollog.Record) (runs []run) {
	// firstQueued[i] is the earliest submission among the records from i on.
	firstQueued := make([]time.Time, len(records))
	for i, r := range slices.Backward(records) {
		firstQueued[i] = r.Queued
		if i+1 < len(records) {
			firstQueued[i] = earlier(r.Queued, firstQueued[i+1])
		}
	}

	for i, r := range records {
		if i == 0 || runs[len(runs)-1].endsBefore(r, firstQueued[i]) {
			runs = append(runs, run{began: r.Queued, ended: r.Queued})
		}
		runs[len(runs)-1].add(r)
	}
	return runs
}

// endsBefore goes by the times if the records name no run. A pool's queue is never empty before its end, except between
// two attempts at its last line.
func (r *run) endsBefore(next *poollog.Record, firstQueued time.Time) bool {
	if !next.Run.Equal(r.records[0].Run) {
		return true
	}
	return next.Run.IsZero() && next.Attempt <= 1 && firstQueued.After(r.ended)
}

func (r *run) add(record *poollog.Record) {
	r.records = append(r.records, record)
	r.cores = max(r.cores, record.PoolCores)

	for _, moment := range []time.Time{record.Run, record.Queued, record.Started, record.Ended} {
		r.began = earlier(r.began, moment)
		if moment.After(r.ended) {
			r.ended = moment
		}
	}
}

func (r *run) seconds() float64 { return r.ended.Sub(r.began).Seconds() }

// earlier passes over a time that is not known.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// secondsOf is 0 for an attempt that never started.
func secondsOf(r *poollog.Record) float64 {
	switch {
	case r.Started.IsZero():
		return 0
	case r.Seconds > 0:
		return r.Seconds
	}
	return max(r.Ended.Sub(r.Started).Seconds(), 0)
}
