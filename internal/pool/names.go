package pool

import (
	"maps"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/wire"
)

// poolsPlace keeps the contexts of the pool's fences apart from those of any agent.
const poolsPlace = 1 << 22

// asker is where an answer goes.
type asker struct {
	client *client
	node   int
	ticket uint64
	from   job.Proc
}

// fetch is one that has been passed to the client that has its rank.
type fetch struct {
	asker *client
	wire.Fetch
}

// sharedNames is what the jobs of a pool share: published names, and the fences and fetches of those that have connected.
type sharedNames struct {
	jobIDs
	names   exchange.Names[asker]
	fences  *exchange.Fences[*client]
	fetches map[uint64]fetch
	tickets uint64
}

func newSharedNames() sharedNames {
	return sharedNames{jobIDs: newJobIDs(), fences: exchange.NewFences[*client](poolsPlace), fetches: map[uint64]fetch{}}
}

func (f *sharedNames) take(c *client, m *wire.Pool) {
	switch {
	case m.Name != nil:
		request := m.Name.Request
		request.From.Job = f.enter(c, request.From.Job)
		f.reply(f.names.Handle(time.Now(), asker{c, m.Name.Node, m.Name.Ticket, m.Name.From}, request))
	case m.Forget != 0:
		f.forget(f.enter(c, m.Forget))
	case m.Outlines != nil:
		f.describe(c, m.Outlines)
	case m.Fence != nil:
		f.gather(c, *m.Fence)
	case m.Fetch != nil && m.Fetch.Reply:
		f.fetched(m.Fetch.Ticket, m.Fetch.Data, m.Fetch.Found)
	case m.Fetch != nil:
		f.fetch(c, *m.Fetch)
	}
}

// reply first introduces the launch whose name has been found, if that wants to connect. It gives the asker as
// the name's owner, which no library reads.
func (f *sharedNames) reply(replies []exchange.Reply[asker]) {
	for _, reply := range replies {
		to := reply.Ticket
		for i, name := range reply.Names {
			_, meeting := mpilib.Rendezvous(name.Key)
			if owner := f.entries[name.Owner.Job]; meeting && owner != nil {
				reply.Job = f.introduce(owner.client, to.client)
			}
			reply.Names[i].Owner = to.from
		}
		to.client.tell(wire.Pool{Answer: &wire.Answer{Node: to.node, Ticket: to.ticket, Answer: reply.Answer}})
	}
}

func (f *sharedNames) expire(now time.Time) { f.reply(f.names.Expire(now)) }

// gather takes one launch's part in a fence.
func (f *sharedNames) gather(c *client, own exchange.Fence) {
	part := own
	part.Members = renumber(own.Members, func(id job.ID) job.ID { return f.enter(c, id) })
	expected := map[*client]bool{}
	for _, member := range part.Members {
		e := f.entries[member.Job]
		if e == nil {
			own.Data, own.Failed = nil, true
			c.tell(wire.Pool{Fence: &own})
			return
		}
		expected[e.client] = true
	}

	sum, complete := f.fences.Add(c, part, slices.Collect(maps.Keys(expected)))
	if complete {
		f.release(f.fences.Conclude(sum))
	}
}

func (f *sharedNames) release(result exchange.Fence) {
	for _, c := range f.fences.Release(result) {
		own := result
		own.Members = renumber(result.Members, func(id job.ID) job.ID { return f.idFor(c, id) })
		c.tell(wire.Pool{Fence: &own})
	}
}

// renumber puts members in the order in which fences have them.
func renumber(members []job.Proc, id func(job.ID) job.ID) []job.Proc {
	members = slices.Clone(members)
	for i := range members {
		members[i].Job = id(members[i].Job)
	}
	return exchange.InOrder(members)
}

func (f *sharedNames) fetch(c *client, asked wire.Fetch) {
	f.tickets++
	f.fetches[f.tickets] = fetch{c, asked}
	owner := f.entries[asked.Proc.Job]
	if owner == nil {
		f.fetched(f.tickets, nil, false)
		return
	}

	asked.Ticket, asked.Proc.Job = f.tickets, owner.own
	owner.client.tell(wire.Pool{Fetch: &asked})
}

func (f *sharedNames) fetched(ticket uint64, data []byte, found bool) {
	asked, open := f.fetches[ticket]
	if open {
		delete(f.fetches, ticket)
		asked.Reply, asked.Data, asked.Found = true, data, found
		asked.asker.tell(wire.Pool{Fetch: &asked.Fetch})
	}
}

// forget ends all waits for a job that has ended.
func (f *sharedNames) forget(id job.ID) {
	f.names.Forget(id)
	for _, failed := range f.fences.Forget(id) {
		f.release(failed)
	}
	for ticket, asked := range f.fetches {
		if asked.Proc.Job == id {
			f.fetched(ticket, nil, false)
		}
	}
	f.remove(id)
}

// leave forgets a client's jobs, the guests that it was told of and the fetches that it has asked for.
func (f *sharedNames) leave(c *client) {
	maps.DeleteFunc(f.fetches, func(_ uint64, asked fetch) bool { return asked.asker == c })
	for _, id := range f.own[c] {
		f.forget(id)
	}
	f.dismiss(c)
}
