package agent

import (
	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

// pmixHost passes libpmix's upcalls to the loop. None comes before a job is launched.
type pmixHost struct{ agent *agent }

func (h pmixHost) Event(event job.Event) { h.agent.Post(func() { h.agent.ranks.Report(event) }) }

func (h pmixHost) Abort(event job.Event, reply func()) {
	h.Event(event)
	go func() {
		<-h.agent.departure.stopping
		reply()
	}()
}

func (h pmixHost) Log(from job.Proc, stream job.Stream, text string, reply func()) {
	h.agent.Post(func() { h.agent.streams.log(logEntry{from, stream, text, reply}) })
}

func (h pmixHost) Request(request exchange.Request, reply func(exchange.Answer)) {
	h.agent.Post(func() { h.agent.Request(request, reply) })
}

func (h pmixHost) Fence(part exchange.Fence, reply func(exchange.Fence)) {
	if part.Kind == exchange.GroupConstruct && h.agent.setup.Settings.Disabled&job.CanSessions != 0 {
		h.Request(exchange.Request{Operation: exchange.Group}, func(exchange.Answer) { reply(exchange.Fence{Refused: true}) })
		return
	}
	h.agent.Post(func() { h.agent.ranks.Contribute(part, reply) })
}

func (h pmixHost) Fetch(of job.Proc, reply func([]byte, bool)) {
	h.agent.Post(func() { h.agent.fetch(of, reply) })
}
