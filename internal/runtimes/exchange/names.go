package exchange

import (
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
	byOwner index[job.ID, string]
	size    int
	waiting waiters[T]
}

type entry struct {
	Name
	once bool
}

// Reply is the answer to the request with a ticket.
type Reply[T any] struct {
	Ticket T
	Answer
}

func outcome[T any](ticket T, o Outcome) []Reply[T] {
	return []Reply[T]{{ticket, Answer{Outcome: o}}}
}

func cost(name Name) int { return len(name.Key) + len(name.Value) + 64 }

// Handle takes a request to publish, look up or unpublish, and returns the replies that are now due.
func (n *Names[T]) Handle(now time.Time, ticket T, request Request) []Reply[T] {
	switch request.Operation {
	case Publish:
		return n.publish(ticket, request)
	case Unpublish:
		return outcome(ticket, n.unpublish(request))
	}
	found, all := n.read(request.Names)
	switch {
	case all:
		return []Reply[T]{{ticket, Answer{Names: found}}}
	case request.Wait <= 0:
		return outcome(ticket, NotFound)
	case len(n.waiting.soonest) >= maxWaiting:
		return outcome(ticket, Failed)
	}
	n.waiting.add(&waiter[T]{ticket: ticket, names: request.Names, until: now.Add(request.Wait), job: request.From.Job})
	return nil
}

func (n *Names[T]) publish(ticket T, request Request) []Reply[T] {
	size, seen := n.size, map[string]bool{}
	for _, name := range request.Names {
		if _, taken := n.entries[name.Key]; taken || seen[name.Key] {
			return outcome(ticket, Duplicate)
		}
		seen[name.Key] = true
		size += cost(name)
	}
	if size > maxNameBytes {
		return outcome(ticket, Failed)
	}
	if n.size = size; n.entries == nil {
		n.entries = map[string]entry{}
	}
	for _, name := range request.Names {
		name.Owner = request.From
		n.entries[name.Key] = entry{name, request.Once}
		n.byOwner.add(request.From.Job, name.Key)
	}

	replies := outcome(ticket, Done)
	for _, w := range n.waiting.of(request.Names) {
		found, all := n.read(w.names)
		if all {
			replies = append(replies, Reply[T]{w.ticket, Answer{Names: found}})
			n.waiting.remove(w)
		}
	}
	return replies
}

// unpublish withdraws the names given, or with none, all that the asker has published.
func (n *Names[T]) unpublish(request Request) Outcome {
	result := Done
	for _, name := range request.Names {
		if !n.remove(name.Key) {
			result = NotFound
		}
	}
	if len(request.Names) > 0 {
		return result
	}

	for key := range n.byOwner[request.From.Job] {
		if n.entries[key].Owner == request.From {
			n.remove(key)
		}
	}
	return result
}

func (n *Names[T]) remove(key string) bool {
	e, found := n.entries[key]
	if found {
		delete(n.entries, key)
		n.byOwner.remove(e.Owner.Job, key)
		n.size -= cost(e.Name)
	}
	return found
}

// Forget withdraws the names of a job that has ended, and drops its look-ups.
func (n *Names[T]) Forget(id job.ID) {
	for key := range n.byOwner[id] {
		n.remove(key)
	}
	for w := range n.waiting.byJob[id] {
		n.waiting.remove(w)
	}
}

// read returns all the names or none.
func (n *Names[T]) read(wanted []Name) (found []Name, all bool) {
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
	for len(n.waiting.soonest) > 0 && !now.Before(n.Deadline()) {
		w := n.waiting.soonest[0]
		n.waiting.remove(w)
		replies = append(replies, outcome(w.ticket, TimedOut)...)
	}
	return replies
}

// Deadline returns when Expire is next due, or zero.
func (n *Names[T]) Deadline() time.Time {
	if len(n.waiting.soonest) == 0 {
		return time.Time{}
	}
	return n.waiting.soonest[0].until
}

// Abandon ends the look-ups that wait for a name which nobody is left to publish.
func (n *Names[T]) Abandon(hopeless func(key string) bool) (replies []Reply[T]) {
	var names []Name
	for key := range n.waiting.byName {
		if hopeless(key) {
			names = append(names, Name{Key: key})
		}
	}
	for _, w := range n.waiting.of(names) {
		n.waiting.remove(w)
		replies = append(replies, outcome(w.ticket, NotFound)...)
	}
	return replies
}
