package output

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A stream is in bulk once it has brought bulkBytes within bulkTime.
	bulkBytes, bulkTime = 256 << 10, 100 * time.Millisecond
	// A bulk stream's pipe is left to fill for a pause within these limits, and widePipe is enough for a fast writer meanwhile.
	minPause, maxPause = time.Millisecond, 8 * time.Millisecond
	widePipe           = 1 << 20
	// maxWidePipes stays well within the 64 MiB that the kernel allows all of a user's pipes.
	maxWidePipes = 16
)

var widePipes atomic.Int32

// bulk recognises a busy stream. stdio writes 4 KiB at a time, and waking for each write costs more than moving its bytes.
type bulk struct {
	since time.Time
	bytes int
	wide  bool
}

// busy follows a read of n bytes, and reports whether the stream is in bulk and has a wide pipe.
func (b *bulk) busy(pipe syscall.RawConn, n int) bool {
	if time.Since(b.since) > bulkTime {
		b.since, b.bytes = time.Now(), 0
	}
	if b.bytes += n; b.bytes < bulkBytes {
		return false
	}
	if !b.wide && b.bytes-n < bulkBytes {
		b.widen(pipe)
	}
	return b.wide
}

func (b *bulk) widen(pipe syscall.RawConn) {
	if widePipes.Add(1) <= maxWidePipes {
		_ = pipe.Control(func(fd uintptr) {
			_, err := unix.FcntlInt(fd, unix.F_SETPIPE_SZ, widePipe)
			b.wide = err == nil
		})
	}
	if !b.wide {
		widePipes.Add(-1)
	}
}

func (b *bulk) close() {
	if b.wide {
		widePipes.Add(-1)
	}
}

// runBulk forwards a busy stream in rounds until it slows down or ends. Meanwhile the pipe is kept out of Go's
// poller, which would wake a thread at each write whether or not anyone waits for it.
func (p *Pump) runBulk() error {
	p.bulk.bytes = 0
	var fd int
	var err error
	if controlErr := p.raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) }); errors.Join(err, controlErr) != nil {
		return nil // it is only slower without
	}
	_ = p.file.Close()
	defer func() { p.use(os.NewFile(uintptr(fd), p.file.Name())) }()
	pause := minPause
	for first := true; ; first = false {
		brought, more, err := p.empty(uintptr(fd))
		switch {
		case !more || !first && brought < stdioBlock:
			return err
		case brought < widePipe/4:
			pause = min(2*pause, maxPause)
		case brought > widePipe/2:
			pause = max(pause/2, minPause)
		}
		time.Sleep(pause)
	}
}

// empty forwards until the pipe has no more. more is false once the stream is ending.
func (p *Pump) empty(fd uintptr) (brought int, more bool, err error) {
	for {
		if finished, spent := p.arm(time.Time{}); finished || spent {
			return brought, false, nil
		}
		n, err := p.readNow(fd)
		if err != nil {
			return brought, errors.Is(err, unix.EAGAIN), nil
		}
		brought += n
		if err := p.forward(n); err != nil || p.emptied {
			return brought, err == nil, err
		}
	}
}
