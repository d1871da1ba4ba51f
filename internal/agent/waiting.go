package agent

import (
	"slices"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/tree/wire"
)

// waiting is what this node's ranks wait for from elsewhere, by ticket. Each reply is called exactly once.
type waiting struct {
	tickets  uint64
	requests map[uint64]request
	fetches  map[uint64]fetch
	// fences holds the members of those that this node is in.
	fences map[uint64][]job.Proc
	// lost holds the nodes from which nothing can be fetched.
	lost map[int]bool
	// isolated means that no other node will be heard again.
	isolated bool
}

type request struct {
	from  job.ID
	reply func(exchange.Answer)
}

type fetch struct {
	of    job.Proc
	owner int
	reply func(data []byte, found bool)
}

func newWaiting() waiting {
	return waiting{
		requests: map[uint64]request{}, fetches: map[uint64]fetch{}, fences: map[uint64][]job.Proc{},
		lost: map[int]bool{},
	}
}

func (w *waiting) ask(from job.ID, reply func(exchange.Answer)) (ticket uint64) {
	w.tickets++
	w.requests[w.tickets] = request{from, reply}
	return w.tickets
}

func (w *waiting) answered(ticket uint64, answer exchange.Answer) {
	if asked, open := w.requests[ticket]; open {
		delete(w.requests, ticket)
		asked.reply(answer)
	}
}

func (w *waiting) fetch(of job.Proc, owner int, reply func([]byte, bool)) (ticket uint64) {
	w.tickets++
	w.fetches[w.tickets] = fetch{of, owner, reply}
	return w.tickets
}

func (w *waiting) fetched(ticket uint64, data []byte, found bool) {
	if asked, open := w.fetches[ticket]; open {
		delete(w.fetches, ticket)
		asked.reply(data, found)
	}
}

// failFetches answers those that nobody else now will.
func (w *waiting) failFetches(dead wire.Dead) {
	for _, node := range dead.Nodes {
		w.lost[node] = true
	}
	for ticket, asked := range w.fetches {
		if w.lost[asked.owner] || slices.Contains(dead.Procs, asked.of) {
			w.fetched(ticket, nil, false)
		}
	}
}

// isolate fails all that is awaited from elsewhere.
func (w *waiting) isolate() {
	w.isolated = true
	for ticket := range w.requests {
		w.answered(ticket, exchange.Answer{Outcome: exchange.Failed})
	}
	for ticket := range w.fetches {
		w.fetched(ticket, nil, false)
	}
}

// forget ends the requests of a job that has ended, and the fetches of its data.
func (w *waiting) forget(id job.ID) {
	for ticket, asked := range w.requests {
		if asked.from == id {
			w.answered(ticket, exchange.Answer{Outcome: exchange.Failed})
		}
	}
	for ticket, asked := range w.fetches {
		if asked.of.Job == id {
			w.fetched(ticket, nil, false)
		}
	}
}

func (w *waiting) enterFence(members []job.Proc) (leave func()) {
	w.tickets++
	ticket := w.tickets
	w.fences[ticket] = members
	return func() { delete(w.fences, ticket) }
}

func (w *waiting) fenceMembers() (members []job.Proc) {
	for _, some := range w.fences {
		members = append(members, some...)
	}
	return members
}
