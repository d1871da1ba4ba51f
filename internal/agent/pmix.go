package agent

import "tutti/internal/job"

// pmixHost passes libpmix's upcalls to the loop.
type pmixHost struct{ *agent }

func (h pmixHost) Event(event job.Event) { h.post(func() { h.report(event) }) }

func (h pmixHost) Log(from job.Proc, stream job.Stream, text string, reply func()) {
	h.post(func() { h.log(logEntry{from, stream, text, reply}) })
}

func (h pmixHost) Request(request job.Request, reply func(job.Answer)) {
	h.post(func() { h.request(request, reply) })
}
