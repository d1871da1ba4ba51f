package pool

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// supervision is the pool's side of the dialogue with the process that runs a script's shell.
type supervision struct {
	// supervisor is nil until that has called.
	supervisor *wire.Link
	// left holds the launches that have outlived the shell, and is nil until that has ended well. leftFailure is the
	// first of theirs.
	left        map[*client]bool
	leftFailure *job.Failure
	// latestFailure is that of the failed launch which was sent last, at latestSent. It may yet prove to have been left.
	latestFailure *job.Failure
	latestSent    int64
	// conclusion is the supervisor's, until it is answered.
	conclusion *wire.Conclusion
	// stopped is closed when the launchers have stopped for a Ctrl-Z, and is nil unless that is awaited.
	stopped chan struct{}
}

// serveSupervisor runs off the loop for as long as the connection.
func (all *scripts) serveSupervisor(s *script, conn io.ReadWriteCloser) {
	supervisor := wire.New(conn, link.Options{Window: 1})
	all.pool.post(func() {
		s.supervisor = supervisor
		s.tellSupervisor(wire.Supervision{Terms: s.ScriptTerms})
	})
	supervisor.Start(wire.Handler{
		Message: func(m *wire.Message) { all.pool.post(func() { s.fromSupervisor(m.Supervision) }) },
		Chunk:   func(link.Chunk) {},
		Closed:  func(error) { all.pool.post(s.noteStopped) },
	})
	supervisor.Wait()
}

func (s *supervision) tellSupervisor(m wire.Supervision) {
	if s.supervisor != nil {
		s.supervisor.Send(&wire.Message{Supervision: &m})
	}
}

func (s *script) fromSupervisor(m *wire.Supervision) {
	switch {
	case m == nil:
	case m.Stopped:
		s.noteStopped()
	case m.Ending:
		s.ending = true
	case m.ShellEnded != nil:
		s.left = map[*client]bool{}
		for launch := range s.launches {
			// One that began after the list was made may have reached the pool before it.
			if slices.Contains(m.ShellEnded.Launchers, launch.PID) || launch.Sent > m.ShellEnded.At {
				s.left[launch] = true
			}
		}
		if s.latestSent > m.ShellEnded.At {
			s.leftFailure = s.latestFailure
		}
	case m.Conclusion != nil:
		s.ending, s.conclusion = true, m.Conclusion
	}
	s.advance(time.Now())
}

func (s *script) answerConclusion() {
	if s.conclusion == nil || len(s.left) > 0 {
		return
	}

	failure := cmp.Or(s.leftFailure, s.conclusion.Failure)
	if failure != nil {
		s.account.failures[failure.Status] = failure
	}
	s.conclusion = nil
	s.tellSupervisor(wire.Supervision{Conclusion: &wire.Conclusion{Failure: failure}})
}

func (s *supervision) noteStopped() {
	if s.stopped != nil {
		close(s.stopped)
		s.stopped = nil
	}
}

// awaitStopped follows a Ctrl-Z, which the scripts' launchers pass on through the pool. It runs off the loop.
func (all *scripts) awaitStopped() {
	var awaited []chan struct{}
	asked := all.pool.call(func() {
		for _, c := range all.pool.jobs.clients {
			if s := c.script; s != nil && len(s.launches) > 0 {
				s.stopped = make(chan struct{})
				awaited = append(awaited, s.stopped)
				s.tellSupervisor(wire.Supervision{AwaitStop: true})
			}
		}
	})
	if !asked {
		return
	}

	limit, cancel := context.WithTimeout(all.pool.life, stopLimit)
	defer cancel()
	for _, stopped := range awaited {
		select {
		case <-stopped:
		case <-limit.Done():
		}
	}
}
