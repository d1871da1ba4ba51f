package agent

import (
	"context"
	"os"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/status"
	"tutti/internal/tree/wire"
)

// statusRelay is what an agent with ranks does beside them: it passes on the questions of tutti status, and watches files.
type statusRelay struct {
	// stop is set once it is open.
	stop    func()
	tickets uint64
	asked   map[uint64]chan<- *diagnosis.Overview
}

func (o *statusRelay) open(a *agent) {
	if o.stop != nil {
		return
	}
	life, end := context.WithCancel(context.Background())
	post := func(task func()) {
		select {
		case a.posts <- task:
		case <-life.Done():
		}
	}

	stopRelay := func() {}
	if !a.setup.Direct { // or else the launcher is here, and answers for itself
		stopRelay = status.Relay(a.setup.Origin, func(ctx context.Context, question diagnosis.Question) *diagnosis.Overview {
			return o.relay(ctx, a, post, question)
		})
	}
	if debug := a.setup.Settings.Debug; len(debug.Watch) > 0 {
		changed := func() { post(func() { a.send(&wire.Message{Changed: true}) }) }
		go watch(life, debug.Watch, debug.WatchInterval(), changed)
	}

	o.asked = map[uint64]chan<- *diagnosis.Overview{}
	o.stop = func() {
		end()
		stopRelay()
	}
}

func (o *statusRelay) close() {
	if o.stop != nil {
		o.stop()
	}
}

// relay runs off the loop.
func (o *statusRelay) relay(ctx context.Context, a *agent, post func(func()), question diagnosis.Question) *diagnosis.Overview {
	if !question.Concerns(a.setup.Origin) {
		return nil
	}

	answer := make(chan *diagnosis.Overview, 1)
	var ticket uint64 // the loop's own
	post(func() {
		o.tickets++
		ticket, o.asked[o.tickets] = o.tickets, answer
		a.send(&wire.Message{Inquiry: &wire.Inquiry{Node: a.setup.Node, Ticket: ticket, Question: question}})
	})
	defer post(func() { delete(o.asked, ticket) })

	select {
	case overview := <-answer:
		return overview
	case <-time.After(status.PatienceWithin(question)):
		return status.Silent(a.setup.Origin)
	case <-ctx.Done():
		return nil
	}
}

func (o *statusRelay) replied(reply *wire.Reply) {
	if answer := o.asked[reply.Ticket]; answer != nil {
		delete(o.asked, reply.Ticket)
		answer <- reply.Overview
	}
}

// watch reports each change of size or time until ctx ends. A file need not exist.
func watch(ctx context.Context, paths []string, interval time.Duration, changed func()) {
	type state struct{ size, time int64 }
	seen := map[string]state{}
	for ctx.Err() == nil {
		differs := false
		for _, path := range paths {
			var now state
			info, err := os.Stat(path)
			if err == nil {
				now = state{info.Size(), info.ModTime().UnixNano()}
			}
			differs, seen[path] = differs || now != seen[path], now
		}
		if differs {
			changed()
		}

		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
}
