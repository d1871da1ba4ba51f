package tree

import (
	"context"
	"io"
	"time"

	"tutti/internal/wire"
)

// A child is asked for a shortcut once it has sent floodBytes of output within floodTime. By then ssh has spent more on
// them than the shortcut costs.
const floodBytes, floodTime = 1 << 20, time.Second

// Bypass can reach a child by a faster way than its link's.
type Bypass interface {
	// Invite returns nil if there is no such way after all.
	Invite() *wire.Shortcut
	Dial(ctx context.Context, port uint16) (io.ReadWriteCloser, error)
}

// shortcut moves a flood of output off a slow link. If any step fails, the output just stays where it is.
// Its methods run on the link's goroutine.
type shortcut struct {
	tree    *Tree
	link    *wire.Link
	bypass  Bypass
	since   time.Time
	bytes   int
	invited bool
}

// count follows the arrival of n bytes of output.
func (s *shortcut) count(n int) {
	if s.bypass == nil || s.invited {
		return
	}
	if time.Since(s.since) > floodTime {
		s.since, s.bytes = time.Now(), 0
	}
	if s.bytes += n; s.bytes < floodBytes {
		return
	}
	if invitation := s.bypass.Invite(); invitation != nil {
		s.invited = true
		s.link.Send(&wire.Message{Shortcut: invitation})
	} else {
		s.bypass = nil
	}
}

// take dials the port with which the child has answered.
func (s *shortcut) take(port uint16) {
	bypass := s.bypass
	if s.bypass = nil; bypass == nil || !s.invited {
		return
	}
	s.tree.workers.Go(func() {
		if conn, err := bypass.Dial(s.tree.ctx, port); err == nil {
			s.link.Offer(conn)
		}
	})
}
