package output

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
)

// maxNotes bounds tutti's own lines that wait for a blocked stderr. The links' credit bounds the ranks' chunks.
const maxNotes = 1024

// Merger writes the chunks of many ranks to one file, or to stdout and stderr when they are the same file.
type Merger struct {
	write  func(job.Stream, []byte) error
	failed func(job.Stream, error)
	wake   chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	floor   floor
	notes   int
	closing bool

	midLine bool
	broken  [job.Streams]bool
}

// NewMerger starts a merger. After a failed write it calls failed, once, and discards the rest of that stream.
func NewMerger(write func(job.Stream, []byte) error, failed func(job.Stream, error)) *Merger {
	m := &Merger{write: write, failed: failed, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go m.run()
	return m
}

// Put queues a chunk without blocking, and calls written once it is out.
func (m *Merger) Put(chunk job.Chunk, written func()) {
	m.change(func() { m.floor.waiting = append(m.floor.waiting, item{chunk, time.Now(), written}) })
}

// Say queues lines of tutti's own for stderr. They start on a fresh line.
func (m *Merger) Say(text string) {
	m.change(func() {
		if m.notes++; m.notes <= maxNotes {
			note := job.Chunk{Stream: job.Stderr, Data: []byte(text)}
			m.floor.waiting = append(m.floor.waiting, item{note, time.Now(), func() { m.change(func() { m.notes = 0 }) }})
		}
	})
}

// Abandon names the ranks whose open lines nobody should wait for. gone runs on the merger's goroutine.
func (m *Merger) Abandon(gone func(job.Proc) bool) { m.change(func() { m.floor.gone = gone }) }

// Drain returns when what is queued has been written. It is for the end, when no open line will be finished.
func (m *Merger) Drain() {
	m.Abandon(func(job.Proc) bool { return true })
	written := make(chan struct{})
	m.Put(job.Chunk{}, func() { close(written) })
	<-written
}

// Close ends the merger's goroutine, once it has nothing more to write.
func (m *Merger) Close() {
	m.change(func() { m.closing = true })
	<-m.done
}

func (m *Merger) change(apply func()) {
	m.mu.Lock()
	apply()
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *Merger) run() {
	defer close(m.done)
	for {
		m.mu.Lock()
		it, found, retry := m.floor.next(time.Now())
		closing := m.closing
		m.mu.Unlock()
		switch {
		case found:
			m.emit(it.chunk)
			it.written()
		case closing:
			return
		case retry.IsZero():
			<-m.wake
		default:
			select {
			case <-m.wake:
			case <-time.After(time.Until(retry)):
			}
		}
	}
}

func (m *Merger) emit(chunk job.Chunk) {
	data := chunk.Data
	if len(data) == 0 || m.broken[chunk.Stream] {
		return
	}
	ours := chunk.Proc == job.Proc{}
	if ours && m.midLine {
		data = append([]byte{'\n'}, data...)
	}
	m.midLine = data[len(data)-1] != '\n'
	if err := m.write(chunk.Stream, data); err != nil && !ours {
		m.broken[chunk.Stream] = true
		m.failed(chunk.Stream, err)
	}
}

// WriteStandard writes all of data to this process's own stream. It copes with a descriptor that another
// process has made non-blocking, and reports a closed pipe as an error where package os would exit.
func WriteStandard(stream job.Stream, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(int(stream), data)
		switch {
		case err == nil:
			data = data[n:]
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(stream), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
	return nil
}
