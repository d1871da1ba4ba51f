package exchange

import (
	"maps"
	"slices"
	"time"

	"tutti/internal/job"
)

// Bounds on the name service.
const (
	maxNameBytes = 256 << 20
	maxWaiting   = 1 << 16
)

// Names is a launch's published names. T identifies a request, for its reply.
type Names[T any] struct {
	entries map[string]entry
	size    int
	waiting []waiter[T]
}

type entry struct {
	job.Name
	once bool
}

type waiter[T any] struct {
	ticket T
	names  []job.Name
	until  time.Time
	job    job.ID
}

// Reply is the answer to the request with a ticket.
type Reply[T any] struct {
	Ticket T
	job.Answer
}

func outcome[T any](ticket T, o job.Outcome) []Reply[T] {
	return []Reply[T]{{ticket, job.Answer{Outcome: o}}}
}

func cost(name job.Name) int { return len(name.Key) + len(name.Value) + 64 }

// Handle takes a request to publish, look up or unpublish, and returns the replies that are now due.
func (n *Names[T]) Handle(now time.Time, ticket T, request job.Request) []Reply[T] {
	switch request.Operation {
	case job.Publish:
		return n.publish(ticket, request)
	case job.Unpublish:
		return outcome(ticket, n.unpublish(request))
	}
	found, all := n.read(request.Names)
	switch {
	case all:
		return []Reply[T]{{ticket, job.Answer{Names: found}}}
	case request.Wait <= 0:
		return outcome(ticket, job.NotFound)
	case len(n.waiting) >= maxWaiting:
		return outcome(ticket, job.Failed)
	}
	n.waiting = append(n.waiting, waiter[T]{ticket, request.Names, now.Add(request.Wait), request.From.Job})
	return nil
}

func (n *Names[T]) publish(ticket T, request job.Request) []Reply[T] {
	size, seen := n.size, map[string]bool{}
	for _, name := range request.Names {
		if _, taken := n.entries[name.Key]; taken || seen[name.Key] {
			return outcome(ticket, job.Duplicate)
		}
		seen[name.Key] = true
		size += cost(name)
	}
	if size > maxNameBytes {
		return outcome(ticket, job.Failed)
	}
	if n.size = size; n.entries == nil {
		n.entries = map[string]entry{}
	}
	for _, name := range request.Names {
		name.Owner = request.From
		n.entries[name.Key] = entry{name, request.Once}
	}
	replies := outcome(ticket, job.Done)
	n.waiting = slices.DeleteFunc(n.waiting, func(w waiter[T]) bool {
		found, all := n.read(w.names)
		if all {
			replies = append(replies, Reply[T]{w.ticket, job.Answer{Names: found}})
		}
		return all
	})
	return replies
}

// unpublish withdraws the names given, or with none, all that the asker has published.
func (n *Names[T]) unpublish(request job.Request) job.Outcome {
	result := job.Done
	for _, name := range request.Names {
		if !n.remove(name.Key) {
			result = job.NotFound
		}
	}
	for key, e := range maps.All(n.entries) {
		if len(request.Names) == 0 && e.Owner == request.From {
			n.remove(key)
		}
	}
	return result
}

func (n *Names[T]) remove(key string) bool {
	e, found := n.entries[key]
	if delete(n.entries, key); found {
		n.size -= cost(e.Name)
	}
	return found
}

// Forget withdraws the names of a job that has ended, and drops its look-ups.
func (n *Names[T]) Forget(id job.ID) {
	for key, e := range n.entries {
		if e.Owner.Job == id {
			n.remove(key)
		}
	}
	n.waiting = slices.DeleteFunc(n.waiting, func(w waiter[T]) bool { return w.job == id })
}

// read returns all the names or none.
func (n *Names[T]) read(wanted []job.Name) (found []job.Name, all bool) {
	for _, name := range wanted {
		e, published := n.entries[name.Key]
		if !published {
			return nil, false
		}
		found = append(found, e.Name)
	}
	for _, name := range found {
		if n.entries[name.Key].once {
			n.remove(name.Key)
		}
	}
	return found, true
}

// Expire ends the look-ups whose time is up.
func (n *Names[T]) Expire(now time.Time) (replies []Reply[T]) {
	n.waiting = slices.DeleteFunc(n.waiting, func(w waiter[T]) bool {
		if !now.Before(w.until) {
			replies = append(replies, outcome(w.ticket, job.TimedOut)...)
		}
		return !now.Before(w.until)
	})
	return replies
}

// Deadline returns when Expire is next due, or zero.
func (n *Names[T]) Deadline() (next time.Time) {
	for _, w := range n.waiting {
		if next.IsZero() || w.until.Before(next) {
			next = w.until
		}
	}
	return next
}
