package ranks

import (
	"errors"
	"os"
	"sync"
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
