package output

import (
	"slices"
	"time"

	"tutti/internal/tree/link"
)

// item is a chunk that waits to be written.
type item struct {
	chunk   link.Chunk
	arrived time.Time
	written func()
	// urgent marks a note that follows an echoed key, and that waits for nothing.
	urgent bool
}

// floor decides whose chunk goes next to one file. The stream that has a line open holds the floor.
// It does no I/O and reads no clock.
type floor struct {
	waiting []item
	// holder is the open chunk that was written last, without its data, or nil.
	holder *link.Chunk
	// gone tells the open lines that will never be finished.
	gone func(link.Chunk) bool
}

// next takes the chunk to write now. If there is none, it says when to ask again, or zero for "on the next arrival".
func (f *floor) next(now time.Time) (it item, found bool, retry time.Time) {
	if len(f.waiting) == 0 {
		return item{}, false, time.Time{}
	}
	if f.holder == nil || f.waiting[0].urgent || f.gone != nil && f.gone(*f.holder) {
		return f.take(0), true, time.Time{}
	}
	if f.holder.Stale {
		retry = f.waiting[0].arrived.Add(Patience)
		if !now.Before(retry) {
			return f.take(0), true, time.Time{}
		}
	}
	own := slices.IndexFunc(f.waiting, func(it item) bool {
		return it.chunk.Proc == f.holder.Proc && it.chunk.Stream == f.holder.Stream
	})
	if own < 0 {
		return item{}, false, retry
	}
	return f.take(own), true, time.Time{}
}

func (f *floor) take(i int) item {
	it := f.waiting[i]
	if i == 0 {
		f.waiting[0] = item{}
		f.waiting = f.waiting[1:]
	} else {
		f.waiting = slices.Delete(f.waiting, i, i+1)
	}
	f.holder = nil
	if it.chunk.Open {
		holder := it.chunk
		holder.Data = nil
		f.holder = &holder
	}
	return it
}
