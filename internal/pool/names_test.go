package pool

import (
	"net"
	"reflect"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// member is a client whose messages the test reads.
type member struct {
	*client
	t           *testing.T
	sharedNames *sharedNames
	heard       chan *wire.Pool
}

func join(t *testing.T, f *sharedNames, name string) member {
	ours, theirs := net.Pipe()
	m := member{&client{link: wire.New(ours, link.Options{Window: 1})}, t, f, make(chan *wire.Pool, 16)}
	far := wire.New(theirs, link.Options{Window: 1})
	m.link.Start(wire.Handler{Closed: func(error) {}})
	far.Start(wire.Handler{Message: func(message *wire.Message) { m.heard <- message.Pool }, Closed: func(error) {}})
	t.Cleanup(m.link.Close)

	m.say(wire.Pool{Outlines: []wire.Outline{{Job: job.First, Name: name}}})
	return m
}

func (m member) say(message wire.Pool) { m.sharedNames.take(m.client, &message) }

func (m member) ask(operation exchange.Operation, key string) {
	request := exchange.Request{Operation: operation, From: job.Proc{Job: job.First}, Names: []exchange.Name{{Key: key}}, Wait: time.Hour}
	m.say(wire.Pool{Name: &wire.Request{Request: request}})
}

// connected returns two launches that have met, and the ID under which each knows the other.
func connected(t *testing.T) (a, b member, aToB, bToA job.ID) {
	f := new(newSharedNames())
	a, b = join(t, f, "a"), join(t, f, "b")
	introduce := func(publisher, reader member, key, name string) job.ID {
		reader.ask(exchange.Lookup, key)
		publisher.ask(exchange.Publish, key)
		<-publisher.heard
		guests, answer := (<-reader.heard).Outlines, (<-reader.heard).Answer
		if len(guests) != 1 || guests[0].Name != name || guests[0].Job != answer.Job {
			t.Fatalf("got %+v and %+v", guests, answer)
		}
		return answer.Job
	}
	return a, b, introduce(a, b, "1.0:0:accept", "a"), introduce(b, a, "1.0:0:connect", "b")
}

func both(guest job.ID) []job.Proc {
	return []job.Proc{{Job: job.First, Rank: job.AllRanks}, {Job: guest, Rank: job.AllRanks}}
}

func TestEachLaunchGetsAFencesResultInItsOwnNumbers(t *testing.T) {
	a, b, aToB, bToA := connected(t)
	a.say(wire.Pool{Fence: &exchange.Fence{Members: both(bToA), Data: []byte("a")}})
	b.say(wire.Pool{Fence: &exchange.Fence{Members: both(aToB), Data: []byte("b")}})

	for guest, m := range map[job.ID]member{bToA: a, aToB: b} {
		result := (<-m.heard).Fence
		if !reflect.DeepEqual(result.Members, both(guest)) || string(result.Data) != "ab" || result.Failed {
			t.Errorf("got %+v", result)
		}
	}
}

func TestNobodyWaitsForALaunchThatHasLeft(t *testing.T) {
	a, b, _, bToA := connected(t)
	a.say(wire.Pool{Fence: &exchange.Fence{Members: both(bToA)}})
	a.say(wire.Pool{Fetch: &wire.Fetch{Ticket: 7, Proc: job.Proc{Job: bToA}}})
	if asked := (<-b.heard).Fetch; asked.Proc.Job != job.First {
		t.Errorf("its owner is asked for %+v", asked)
	}

	a.sharedNames.leave(b.client)
	fence, fetch, forgotten := (<-a.heard).Fence, (<-a.heard).Fetch, (<-a.heard).Forget
	if !fence.Failed || fetch.Ticket != 7 || !fetch.Reply || fetch.Found || forgotten != bToA {
		t.Errorf("got %+v, %+v and %v", fence, fetch, forgotten)
	}

	a.say(wire.Pool{Fence: &exchange.Fence{Members: both(bToA), Round: 1}})
	if late := (<-a.heard).Fence; !late.Failed {
		t.Errorf("got %+v", late)
	}
	a.sharedNames.leave(a.client)
	if f := a.sharedNames; len(f.entries)+len(f.own)+len(f.guests)+len(f.fetches) > 0 {
		t.Errorf("%+v is left", f)
	}
}

func TestAnOrdinaryNameIntroducesNobody(t *testing.T) {
	f := new(newSharedNames())
	a, b := join(t, f, "a"), join(t, f, "b")
	a.ask(exchange.Publish, "service")
	b.ask(exchange.Lookup, "service")

	if got := (<-b.heard).Answer; got == nil || got.Job != 0 || len(got.Names) != 1 {
		t.Errorf("got %+v", got)
	}
}
