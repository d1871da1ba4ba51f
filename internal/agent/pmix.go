package agent

import (
	"tutti/internal/job"
	"tutti/internal/wire"
)

// pmixHost passes libpmix's upcalls to the loop.
type pmixHost struct{ *agent }

func (h pmixHost) Event(event job.Event) { h.post(func() { h.report(event) }) }

func (h pmixHost) Abort(event job.Event, reply func()) {
	h.Event(event)
	go func() {
		<-h.stopping
		reply()
	}()
}

func (h pmixHost) Log(from job.Proc, stream job.Stream, text string, reply func()) {
	h.post(func() { h.log(logEntry{from, stream, text, reply}) })
}

func (h pmixHost) Request(request job.Request, reply func(job.Answer)) {
	h.post(func() { h.request(request, reply) })
}

func (h pmixHost) Fence(part job.Fence, reply func(job.Fence)) {
	h.post(func() {
		if part.Kind == job.GroupConstruct && h.setup.Settings.Disabled&job.CanSessions != 0 {
			h.request(job.Request{Operation: job.Group}, func(job.Answer) { reply(job.Fence{Refused: true}) })
		} else {
			h.contribute(part, reply)
		}
	})
}

func (h pmixHost) Fetch(of job.Proc, reply func([]byte, bool)) {
	h.post(func() {
		owner, known := h.tree.NodeOf(of)
		if !known || owner == h.setup.Node {
			reply(nil, false)
			return
		}
		ticket := h.await(func(m *wire.Message) { reply(m.Fetch.Data, m.Fetch.Found) })
		h.route(&wire.Message{Fetch: &wire.Fetch{Asker: h.setup.Node, Owner: owner, Ticket: ticket, Proc: of}})
	})
}

// supply answers another node's Fetch, as soon as the rank has published its data.
func (a *agent) supply(fetch wire.Fetch) {
	reply := func(data []byte, found bool) {
		fetch.Reply, fetch.Data, fetch.Found = true, data, found
		a.route(&wire.Message{Fetch: &fetch})
	}
	j := a.jobs[fetch.Proc.Job]
	if j == nil {
		reply(nil, false)
		return
	}
	go func() {
		answer := func(data []byte, found bool) { a.post(func() { reply(data, found) }) }
		if <-j.registered; a.node.pmix == nil {
			answer(nil, false)
		} else {
			a.node.pmix.Supply(fetch.Proc, answer)
		}
	}()
}
