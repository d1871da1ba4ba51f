package agent

import "tutti/internal/job"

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

func (h pmixHost) Request(request job.Request, reply func(job.Answer)) {
	h.agent.Post(func() { h.agent.Request(request, reply) })
}

func (h pmixHost) Fence(part job.Fence, reply func(job.Fence)) {
	if part.Kind == job.GroupConstruct && h.agent.setup.Settings.Disabled&job.CanSessions != 0 {
		h.Request(job.Request{Operation: job.Group}, func(job.Answer) { reply(job.Fence{Refused: true}) })
		return
	}
	h.agent.Post(func() { h.agent.Contribute(part, reply) })
}

func (h pmixHost) Fetch(of job.Proc, reply func([]byte, bool)) {
	h.agent.Post(func() { h.agent.fetch(of, reply) })
}
