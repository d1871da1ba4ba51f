package agent

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/pmi"
)

// abortCodeWait is how long an abort without a code waits for the rank's exit status.
const abortCodeWait = 500 * time.Millisecond

// pmiSocket is the agent's end of a rank's PMI connection. It stays open while any process holds the
// other end, since MPICH crashes when it is closed.
type pmiSocket struct {
	file    *os.File
	drained chan struct{}
	once    sync.Once
	// budget is how much more is read after the rank's exit before that counts as drained.
	budget int
}

func newPMISocket(file *os.File) *pmiSocket {
	return &pmiSocket{file: file, drained: make(chan struct{}), budget: 1 << 20}
}

// drain returns when all that has been sent so far has been passed to the loop.
func (s *pmiSocket) drain() {
	_ = s.file.SetReadDeadline(time.Now())
	<-s.drained
}

func (s *pmiSocket) markDrained() { s.once.Do(func() { close(s.drained) }) }

func (s *pmiSocket) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if n, _ = tryNow(s.file, unix.Read, p); n > 0 && s.budget > 0 {
		s.budget -= n
		return n, nil
	}
	s.markDrained()
	_ = s.file.SetReadDeadline(time.Time{})
	if n > 0 {
		return n, nil
	}
	return s.file.Read(p)
}

// tryNow makes one read or write that does not wait.
func tryNow(file *os.File, call func(int, []byte) (int, error), p []byte) (n int, err error) {
	raw, rawErr := file.SyscallConn()
	if rawErr == nil {
		rawErr = raw.Control(func(fd uintptr) { n, err = call(int(fd), p) })
	}
	return n, errors.Join(rawErr, err)
}

func (a *agent) servePMI(r *rank, socket *pmiSocket) {
	defer socket.file.Close()
	defer socket.markDrained()
	for reader := pmi.NewReader(socket); ; {
		command, err := reader.Next()
		switch {
		case err == nil:
			a.post(func() { a.applyPMI(r.job, r, r.job.pmi.Handle(r.local, command)) })
			if command.Name != "abort" {
				continue
			}
		case errors.Is(err, pmi.ErrMalformed):
			a.post(func() { a.fault(0, job.Errorf("%v on %s sent a %v", r.proc, a.setup.Host, err)) })
		default:
			return
		}
		_, _ = io.Copy(io.Discard, socket)
		return
	}
}

// applyPMI carries out a server's effects. from is the rank whose command had them, if one did.
func (a *agent) applyPMI(j *localJob, from *rank, effects pmi.Effects) {
	switch {
	case effects.CodeUnknown:
		from.heldAbort = effects.Event
		time.AfterFunc(abortCodeWait, func() { a.post(func() { a.releaseAbort(from) }) })
	case effects.Event != nil:
		a.report(*effects.Event)
	case effects.Fence:
		part := job.Fence{Kind: job.PMIBarrier, Members: []job.Proc{{Job: j.Job, Rank: job.AllRanks}}, Data: effects.Data}
		a.contribute(part, func(result job.Fence) { a.applyPMI(j, nil, j.pmi.FenceDone(result.Data)) })
	case effects.Request != nil:
		a.request(*effects.Request, func(answer job.Answer) { a.replyPMI(j, effects.Answered(answer)) })
	}
	for _, reply := range effects.Replies {
		a.replyPMI(j, reply)
	}
}

// replyPMI never blocks: a client waits for each reply, so the socket's buffer is the only queue needed.
func (a *agent) replyPMI(j *localJob, reply pmi.Reply) {
	file := j.sockets[reply.Local]
	if n, err := tryNow(file, unix.Write, reply.Data); errors.Is(err, unix.EAGAIN) || err == nil && n < len(reply.Data) {
		if !j.halted.Swap(true) {
			a.fault(0, job.Errorf("rank %d on %s does not read the replies to its PMI requests", j.here.Seats[reply.Local].Rank, a.setup.Host))
		}
	}
}

func (a *agent) releaseAbort(r *rank) {
	if r.heldAbort != nil {
		a.report(*r.heldAbort)
		r.heldAbort = nil
	}
}
