package output

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
)

// maxNotes bounds tutti's own lines that wait for a blocked stderr. The links' credit bounds the ranks' chunks.
const maxNotes = 1024

// Merger writes the chunks of many ranks to one file, or to stdout and stderr when they are the same file.
type Merger struct {
	sink Sink
	wake chan struct{}
	done chan struct{}

	mu      sync.Mutex
	floor   floor
	notes   int
	closing bool

	// last is the chunk written last, without its data, and midLine whether it left a line unfinished.
	last    job.Chunk
	midLine bool
	broken  [job.Streams]bool
}

// Sink is where a merger's chunks go. Its functions run on the merger's goroutine.
type Sink struct {
	// Write gets tutti's own lines with the zero Proc.
	Write func(job.Chunk) error
	// Label, if set, gives the start of each of a chunk's lines.
	Label func(chunk job.Chunk, at time.Time) string
	// Failed is called once for a stream that cannot be written, whose further output is discarded.
	Failed func(job.Stream, error)
}

// NewMerger starts a merger.
func NewMerger(sink Sink) *Merger {
	m := &Merger{sink: sink, wake: make(chan struct{}, 1), done: make(chan struct{})}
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

// Do queues a task that writes to a stream's place in some way of its own. Its error counts as the stream's.
func (m *Merger) Do(stream job.Stream, task func() error) {
	m.Put(job.Chunk{}, func() {
		if err := task(); err != nil && !m.broken[stream] {
			m.broken[stream] = true
			m.sink.Failed(stream, err)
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
			m.emit(it.chunk, it.arrived)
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

func (m *Merger) emit(chunk job.Chunk, arrived time.Time) {
	ours := chunk.Proc == job.Proc{}
	labelled := m.sink.Label != nil && !ours
	goesOn := m.midLine && chunk.Continues && chunk.Proc == m.last.Proc && chunk.Stream == m.last.Stream
	// Unlabelled, stdout gets no byte that a rank did not write. With labels, every line gets its own.
	if m.midLine && !goesOn && len(chunk.Data) > 0 && (labelled || ours) {
		newline := job.Chunk{Stream: job.Stderr, Data: []byte{'\n'}}
		if m.sink.Label != nil {
			newline.Proc, newline.Stream = m.last.Proc, m.last.Stream
		}
		m.write(newline)
	}
	if labelled && (len(chunk.Data) > 0 || goesOn) {
		chunk.Data = withLabels(chunk, m.sink.Label(chunk, arrived), goesOn)
	}
	m.write(chunk)
}

func withLabels(chunk job.Chunk, label string, goesOn bool) []byte {
	var text []byte
	for line := range bytes.Lines(chunk.Data) {
		if !goesOn {
			text = append(text, label...)
		}
		text, goesOn = append(text, line...), false
	}
	if !chunk.Open && !bytes.HasSuffix(text, []byte{'\n'}) {
		text = append(text, '\n')
	}
	return text
}

func (m *Merger) write(chunk job.Chunk) {
	ours := chunk.Proc == job.Proc{}
	if len(chunk.Data) == 0 || m.broken[chunk.Stream] && !ours {
		return
	}
	m.last, m.midLine = job.Chunk{Proc: chunk.Proc, Stream: chunk.Stream}, chunk.Data[len(chunk.Data)-1] != '\n'
	if err := m.sink.Write(chunk); err != nil && !ours {
		m.broken[chunk.Stream] = true
		m.sink.Failed(chunk.Stream, err)
	}
}

// WriteStandard writes all of data to this process's own stream. It copes with a descriptor that another
// process has made non-blocking, and reports a closed pipe as an error where package os would exit.
func WriteStandard(stream job.Stream, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(Descriptor(stream), data)
		switch {
		case err == nil:
			data = data[n:]
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(Descriptor(stream)), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
	return nil
}

// Descriptor returns this process's own descriptor for a stream. Number 2 is kept for crash dumps.
func Descriptor(stream job.Stream) int {
	if stream == job.Stderr {
		return int(os.Stderr.Fd())
	}
	return int(stream)
}
