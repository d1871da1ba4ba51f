package input

import (
	"context"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

// Reader is a rank that reads stdin through a pipe.
type Reader struct {
	Rank job.Proc
	Pipe *os.File
}

// Feeder writes each chunk of stdin to a node's readers and passes it on, and so goes at the pace of the slowest.
type Feeder struct {
	Readers []Reader
	Chunks  <-chan link.Chunk
	// Pass sends a chunk to the agents below, and reports whether any of them still wants more.
	Pass func(link.Chunk) bool
	// Release asks for another chunk in the place of one.
	Release func(link.Chunk)
	// Report gets the most that any reader has read, when one has caught up, and at the end.
	Report func(bytes int64)

	open []*reader
	// sent is how much has come, and taken and reported how much has been read.
	sent, taken, reported int64
	blocked               atomic.Pointer[blockage]
}

type reader struct {
	Reader
	written int64
}

// blockage is a write that has not returned.
type blockage struct {
	rank  job.Proc
	since time.Time
}

// Run returns when all readers have got the end of the input, or when ctx ends. It closes their pipes.
//
// The kernel does not tell a writer that its pipe is empty, so it looks, less often the longer nothing is read.
func (f *Feeder) Run(ctx context.Context) {
	const soonest, latest = 50 * time.Microsecond, 200 * time.Millisecond
	for _, r := range f.Readers {
		f.open = append(f.open, &reader{Reader: r})
	}
	defer f.finish()
	defer context.AfterFunc(ctx, f.interrupt)()

	chunks, lastChunk := f.Chunks, time.Now()
	for chunks != nil || len(f.open) > 0 {
		var look <-chan time.Time
		if len(f.open) > 0 && (chunks == nil || f.reported < f.sent) {
			look = time.After(min(max(time.Since(lastChunk)/4, soonest), latest))
		}

		select {
		case chunk := <-chunks:
			lastChunk = time.Now()
			if !f.feed(chunk) {
				chunks = nil
			}
		case <-look:
			f.look(chunks == nil)
		case <-ctx.Done():
			return
		}
	}
}

func (f *Feeder) interrupt() {
	for _, r := range f.Readers {
		_ = r.Pipe.SetWriteDeadline(time.Now())
	}
}

// feed reports whether more is to come.
func (f *Feeder) feed(chunk link.Chunk) bool {
	wanted := f.Pass(chunk)
	if len(chunk.Data) == 0 {
		f.look(true)
		return false
	}

	f.sent += int64(len(chunk.Data))
	f.open = slices.DeleteFunc(f.open, func(r *reader) bool { return !f.write(r, chunk.Data) })
	f.Release(chunk)
	return wanted || len(f.open) > 0
}

// write closes a pipe that nobody can read any longer, and is then false.
func (f *Feeder) write(r *reader, data []byte) bool {
	f.blocked.Store(&blockage{rank: r.Rank, since: time.Now()})
	n, err := r.Pipe.Write(data)
	f.blocked.Store(nil)

	r.written += int64(n)
	if err != nil {
		f.close(r)
	}
	return err == nil
}

// look closes a pipe after the end of the input only once it is empty, since what a closed one holds is not known.
func (f *Feeder) look(ended bool) {
	f.open = slices.DeleteFunc(f.open, func(r *reader) bool {
		done := f.count(r) && ended
		if done {
			f.close(r)
		}
		return done
	})
	if f.taken == f.sent {
		f.report()
	}
}

// count notes what a reader has read, and reports whether that is all that it has been given.
func (f *Feeder) count(r *reader) bool {
	unread := int(r.written)
	raw, err := r.Pipe.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}

	f.taken = max(f.taken, r.written-int64(unread))
	return unread == 0
}

func (f *Feeder) close(r *reader) {
	f.count(r)
	_ = r.Pipe.Close()
}

func (f *Feeder) report() {
	if f.taken > f.reported {
		f.reported = f.taken
		f.Report(f.taken)
	}
}

func (f *Feeder) finish() {
	for _, r := range f.open {
		f.close(r)
	}
	f.report()
}

// Blocker names the rank whose full pipe has held the input up for a second. It may be called from any goroutine.
func (f *Feeder) Blocker() (rank job.Proc, found bool) {
	b := f.blocked.Load()
	if b == nil || time.Since(b.since) < time.Second {
		return job.Proc{}, false
	}
	return b.rank, true
}
