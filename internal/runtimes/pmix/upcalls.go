package pmix

import (
	"unsafe"

	"github.com/ebitengine/purego"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

// completion is a C function that ends an upcall, and the cookie that it takes.
type completion struct{ function, cookie uintptr }

// op ends an upcall that returns only a status.
func (c completion) op(s status) { purego.SyscallN(c.function, uintptr(s), c.cookie) }

func (s *Server) module() cModule {
	return cModule{
		slotClientConnected: purego.NewCallback(s.onConnected),
		slotClientFinalized: purego.NewCallback(s.onFinalized),
		slotAbort:           purego.NewCallback(s.onAbort),
		slotLog:             purego.NewCallback(s.onLog),
		slotJobControl:      purego.NewCallback(onJobControl),
		slotSpawn:           purego.NewCallback(s.onSpawn),
		slotPublish:         purego.NewCallback(s.onPublish),
		slotLookup:          purego.NewCallback(s.onLookup),
		slotUnpublish:       purego.NewCallback(s.onUnpublish),
		slotQuery:           purego.NewCallback(s.onQuery),
		slotFence:           purego.NewCallback(s.onFence),
		slotDirectModex:     purego.NewCallback(s.onDirectModex),
		slotConnect:         s.barrier(exchange.Connect),
		slotDisconnect:      s.barrier(exchange.Disconnect),
		slotGroup:           purego.NewCallback(s.onGroup),
	}
}

func (s *Server) onConnected(client *cProc) status {
	rank := s.proc(client)
	if rank.Job != job.First {
		s.encoding.hasChildren.Store(true)
	}

	s.host.Event(job.Event{Kind: job.Joined, Proc: rank, Protocol: job.PMIx})
	if s.config.Identify == nil {
		return operationSucceeded
	}

	if build := s.config.Identify(rank); build != nil {
		s.host.Event(job.Event{Kind: job.Identified, Proc: rank, Build: build})
	}
	return operationSucceeded
}

func (s *Server) onFinalized(client *cProc) status {
	s.host.Event(job.Event{Kind: job.Finalized, Proc: s.proc(client)})
	return operationSucceeded
}

// onAbort cannot tell MPI_Abort from Open MPI's reaction to a broken connection. Both look alike.
func (s *Server) onAbort(
	client *cProc, _ uintptr, code int32, message *byte, _ *cProc, _ uint64, done, cookie uintptr,
) status {
	const noMessage = "N/A" // Open MPI 4 always passes this.
	from, text := s.proc(client), goString(message)
	if text != "" && text != noMessage {
		s.host.Log(from, job.Stderr, text, func() {})
	}

	event := job.Event{Kind: job.Aborted, Proc: from, Code: int(code), Reflex: true}
	s.host.Abort(event, func() { completion{done, cookie}.op(success) })
	return success
}

func (s *Server) onLog(client *cProc, data *cInfo, n uint64, _ *cInfo, _ uint64, done, cookie uintptr) {
	reply := completion{done, cookie}
	streams := map[string]job.Stream{keyLogStdout: job.Stdout, keyLogStderr: job.Stderr}
	entries := view(data, n)
	for i := range entries {
		if stream, shown := streams[entries[i].name()]; shown {
			s.host.Log(s.proc(client), stream, entries[i].value.text(), func() { reply.op(success) })
			return
		}
	}
	reply.op(errNotSupported)
}

// onJobControl must exist for libpmix to honour the requests to remove files, which it handles without
// calling here. Open MPI's shared memory depends on them.
func onJobControl() status { return errNotSupported }

// completeData ends an upcall that returns bytes.
func (s *Server) completeData(c completion, outcome status, data []byte) {
	a := s.lib.arena()
	var first *byte
	if len(data) > 0 {
		first = place(a, data...)
	}
	purego.SyscallN(c.function, uintptr(outcome), uintptr(unsafe.Pointer(first)), uintptr(len(data)), c.cookie, s.released, s.lend(a))
}

// completeInfo ends an upcall that returns a list, whose memory is in a.
func (s *Server) completeInfo(c completion, outcome status, a *arena, infos []cInfo) {
	first := place(a, infos...)
	for i, placed := 0, view(first, uint64(len(infos))); i < len(placed); i++ {
		if placed[i].value.kind == typeBytes {
			a.owned = append(a.owned, &placed[i].value)
		}
	}
	purego.SyscallN(c.function, uintptr(outcome), uintptr(unsafe.Pointer(first)), uintptr(len(infos)), c.cookie, s.released, s.lend(a))
}

// lend returns the cookie with which libpmix says that it is done with an arena.
func (s *Server) lend(a *arena) uintptr { return s.expect(func([]byte, bool) { a.free() }) }

func (s *Server) onReleased(cookie uintptr) { s.claim(cookie)(nil, true) }

func (s *Server) expect(then func([]byte, bool)) uintptr {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cookies++
	s.pending[s.cookies] = then
	return s.cookies
}

// claim returns what was expected for a cookie the first time, and a function that does nothing after that.
func (s *Server) claim(cookie uintptr) func([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	then := s.pending[cookie]
	if delete(s.pending, cookie); then == nil {
		return func([]byte, bool) {}
	}
	return then
}
