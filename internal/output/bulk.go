package output

import (
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A stream is in bulk once it has brought bulkBytes within bulkTime.
	bulkBytes, bulkTime = 256 << 10, 100 * time.Millisecond
	// bulkPause lets a bulk stream's pipe fill, and widePipe is enough for a fast writer meanwhile.
	bulkPause = time.Millisecond
	widePipe  = 1 << 20
	// maxWidePipes stays well within the 64 MiB that the kernel allows all of a user's pipes.
	maxWidePipes = 16
)

var widePipes atomic.Int32

// bulk has a busy stream read in full chunks. stdio writes 4 KiB at a time, and a chunk's cost hardly depends on its size.
type bulk struct {
	since time.Time
	bytes int
	wide  bool
}

// pace follows a read of n bytes.
func (b *bulk) pace(pipe syscall.RawConn, n int) {
	if time.Since(b.since) > bulkTime {
		b.since, b.bytes = time.Now(), 0
	}
	if b.bytes += n; b.bytes < bulkBytes {
		return
	}
	if !b.wide && b.bytes-n < bulkBytes {
		b.widen(pipe)
	}
	if b.wide && n >= stdioBlock && n < bufferSize/2 {
		time.Sleep(bulkPause)
	}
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
