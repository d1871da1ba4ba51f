package exchange

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"tutti/internal/job"
)

// waiter is a look-up of names that are not all published.
type waiter[T any] struct {
	ticket T
	names  []Name
	until  time.Time
	job    job.ID
	// arrival orders waiters, and position is its place in the heap.
	arrival, position int
}

// index finds the items of one key without walking the others.
type index[K, V comparable] map[K]map[V]bool

func (x *index[K, V]) add(key K, item V) {
	if *x == nil {
		*x = index[K, V]{}
	}
	if (*x)[key] == nil {
		(*x)[key] = map[V]bool{}
	}
	(*x)[key][item] = true
}

func (x *index[K, V]) remove(key K, item V) {
	delete((*x)[key], item)
	if len((*x)[key]) == 0 {
		delete(*x, key)
	}
}

// waiters holds look-ups by name, by job and by deadline, so that no event walks them all.
type waiters[T any] struct {
	byName   index[string, *waiter[T]]
	byJob    index[job.ID, *waiter[T]]
	soonest  deadlines[T]
	arrivals int
}

func (s *waiters[T]) add(w *waiter[T]) {
	s.arrivals++
	w.arrival = s.arrivals
	for _, name := range w.names {
		s.byName.add(name.Key, w)
	}
	s.byJob.add(w.job, w)
	heap.Push(&s.soonest, w)
}

func (s *waiters[T]) remove(w *waiter[T]) {
	for _, name := range w.names {
		s.byName.remove(name.Key, w)
	}
	s.byJob.remove(w.job, w)
	heap.Remove(&s.soonest, w.position)
}

// of returns those that want any of some names, the oldest first.
func (s *waiters[T]) of(names []Name) []*waiter[T] {
	found := map[*waiter[T]]bool{}
	for _, name := range names {
		maps.Copy(found, s.byName[name.Key])
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *waiter[T]) int { return a.arrival - b.arrival })
}

// deadlines is a heap.Interface.
type deadlines[T any] []*waiter[T]

func (d deadlines[T]) Len() int { return len(d) }

func (d deadlines[T]) Less(i, j int) bool {
	return cmp.Or(d[i].until.Compare(d[j].until), d[i].arrival-d[j].arrival) < 0
}

func (d deadlines[T]) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].position, d[j].position = i, j
}

func (d *deadlines[T]) Push(item any) {
	w := item.(*waiter[T])
	w.position = len(*d)
	*d = append(*d, w)
}

func (d *deadlines[T]) Pop() any {
	last := (*d)[len(*d)-1]
	*d = slices.Delete(*d, len(*d)-1, len(*d))
	return last
}
