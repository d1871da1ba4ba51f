package ranks

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// pmiSocket is the agent's end of a rank's PMI connection. It stays open while any process holds the
// other end, since MPICH crashes when it is closed.
type pmiSocket struct {
	file    *os.File
	drained chan struct{}
	once    sync.Once
	// budget is how much more is read after the rank's exit before that counts as drained.
	budget int
	// finalized is set before the program is told so.
	finalized atomic.Bool
}

func newPMISocket(file *os.File) *pmiSocket {
	return &pmiSocket{file: file, drained: make(chan struct{}), budget: 1 << 20}
}

// drain returns when all that has been sent so far has been passed to the loop. It does nothing for nil.
func (s *pmiSocket) drain() {
	if s == nil {
		return
	}
	_ = s.file.SetReadDeadline(time.Now())
	<-s.drained
}

// isOver reports whether its program has finalized or gone. A child of that program may keep the connection open.
func (s *pmiSocket) isOver() bool {
	hasHungUp := func(fd int, _ []byte) (int, error) {
		return unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	}
	n, err := tryNow(s.file, hasHungUp, nil)
	return s.finalized.Load() || n > 0 || err != nil && !errors.Is(err, unix.EINTR)
}

func (s *pmiSocket) markDrained() { s.once.Do(func() { close(s.drained) }) }

func (s *pmiSocket) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	n, _ = tryNow(s.file, unix.Read, p)
	if n > 0 && s.budget > 0 {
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
