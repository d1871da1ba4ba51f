package output

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

// maxNotes bounds tutti's own lines that wait for a blocked stderr. The links' credit bounds the ranks' chunks.
const maxNotes = 1024

// Merger writes the chunks of many ranks to one file, or to stdout and stderr when they are the same file.
type Merger struct {
	sink      Sink
	wake      chan struct{}
	discarded <-chan struct{}
	discard   func()

	mu    sync.Mutex
	floor floor
	notes int

	// last is the chunk written last, without its data, and midLine whether it left a line unfinished.
	last    link.Chunk
	midLine bool
	// redrawn means that the unfinished line has a carriage return, as a progress bar does. returned means at its end.
	redrawn, returned bool
	broken            [job.Streams]bool
}

// Sink is where a merger's chunks go. Its functions run on the merger's goroutine.
type Sink struct {
	// Write gets tutti's own lines with the zero Proc.
	Write func(link.Chunk) error
	// Divert, if set, gets a rank's chunk before it has any label, and says whether it is to be written too.
	Divert func(link.Chunk) (shown bool, err error)
	// Label, if set, gives the start of each of a chunk's lines, or "" for a chunk that is to stay as it is.
	Label func(chunk link.Chunk, at time.Time) string
	// Failed is called once for a stream that cannot be written, whose further output is discarded.
	Failed func(job.Stream, error)
	// Terminal tells the streams that go to one.
	Terminal [job.Streams]bool
}

// NewMerger starts a merger.
func NewMerger(sink Sink) *Merger {
	ctx, cancel := context.WithCancel(context.Background())
	m := &Merger{sink: sink, wake: make(chan struct{}, 1), discarded: ctx.Done(), discard: cancel}
	go m.run()
	return m
}

// Put queues a chunk without blocking, and calls written once it is out.
func (m *Merger) Put(chunk link.Chunk, written func()) {
	m.change(func() {
		m.floor.waiting = append(m.floor.waiting, item{chunk: chunk, arrived: time.Now(), written: written})
	})
}

// Say queues lines of tutti's own for stderr. They start on a fresh line.
func (m *Merger) Say(text string) {
	m.change(func() {
		if m.notes++; m.notes <= maxNotes {
			note := link.Chunk{Stream: job.Stderr, Data: []byte(text)}
			m.floor.waiting = append(m.floor.waiting, item{chunk: note, arrived: time.Now(), written: m.noted})
		}
	})
}

// Interrupt ends the terminal's line, on which a key was echoed, and says something before all that is queued.
func (m *Merger) Interrupt(text string) {
	note := link.Chunk{Stream: job.Stderr, Data: []byte("\n" + text)}
	m.change(func() {
		m.notes++
		if m.notes <= maxNotes {
			m.floor.waiting = slices.Insert(m.floor.waiting, 0, item{chunk: note, written: m.noted, urgent: true})
		}
	})
}

func (m *Merger) noted() { m.change(func() { m.notes = 0 }) }

// Do queues a task that writes to a stream's place in some way of its own. Its error counts as the stream's.
func (m *Merger) Do(stream job.Stream, task func() error) {
	m.Put(link.Chunk{}, func() {
		if err := task(); err != nil && !m.broken[stream] {
			m.broken[stream] = true
			m.sink.Failed(stream, err)
		}
	})
}

// Abandon tells the open lines that nobody should wait for. gone runs on the merger's goroutine.
func (m *Merger) Abandon(gone func(link.Chunk) bool) { m.change(func() { m.floor.gone = gone }) }

// Drain returns when what is queued has been written, or discarded.
// It is for the end, when no open line will be finished.
func (m *Merger) Drain() {
	m.Abandon(func(link.Chunk) bool { return true })
	written := make(chan struct{})
	m.Put(link.Chunk{}, func() { close(written) })
	select {
	case <-written:
	case <-m.discarded:
	}
}

// Discard drops what is queued, and ends the merger's goroutine as soon as any write in progress returns.
func (m *Merger) Discard() { m.discard() }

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
	for {
		select {
		case <-m.discarded:
			return
		default:
		}

		m.mu.Lock()
		it, found, retry := m.floor.next(time.Now())
		m.mu.Unlock()
		if found {
			m.midLine = m.midLine && !it.urgent
			m.emit(it.chunk, it.arrived)
			it.written()
			continue
		}

		var retried <-chan time.Time
		if !retry.IsZero() {
			retried = time.After(time.Until(retry))
		}
		select {
		case <-m.wake:
		case <-retried:
		case <-m.discarded:
		}
	}
}

func (m *Merger) emit(chunk link.Chunk, arrived time.Time) {
	ours := chunk.Proc == job.Proc{}
	if !ours && !m.divert(chunk) {
		return
	}

	label := ""
	if m.sink.Label != nil && !ours {
		label = m.sink.Label(chunk, arrived)
	}
	labelled := label != ""
	goesOn := m.midLine && chunk.Continues && chunk.Proc == m.last.Proc && chunk.Stream == m.last.Stream

	// Unlabelled, a file's stdout gets no byte that a rank did not write. With labels, every line gets its own.
	runsInto := m.last.Open && m.sink.Terminal[m.last.Stream] || m.redrawn && m.last.Stream == job.Stderr
	if m.midLine && !goesOn && len(chunk.Data) > 0 && (labelled || ours || runsInto) {
		newline := link.Chunk{Stream: job.Stderr, Data: []byte{'\n'}}
		if m.sink.Label != nil || !ours {
			newline.Proc, newline.Node, newline.Stream = m.last.Proc, m.last.Node, m.last.Stream
		}
		m.write(newline)
	}

	if labelled && (len(chunk.Data) > 0 || goesOn) {
		chunk.Data = withLabels(chunk, label, goesOn, goesOn && m.returned)
	}
	m.write(chunk)
}

func (m *Merger) divert(chunk link.Chunk) (shown bool) {
	if m.sink.Divert == nil || m.broken[chunk.Stream] {
		return true
	}

	shown, err := m.sink.Divert(chunk)
	if err != nil {
		m.broken[chunk.Stream] = true
		m.sink.Failed(chunk.Stream, err)
	}
	return shown
}

// withLabels repeats the label after a carriage return, since the text that follows one would cover it.
func withLabels(chunk link.Chunk, label string, goesOn, returned bool) []byte {
	var text []byte
	for line := range bytes.Lines(chunk.Data) {
		if !goesOn {
			text = append(text, label...)
		}
		for part := range bytes.SplitAfterSeq(line, []byte{'\r'}) {
			if returned && len(part) > 0 && part[0] != '\r' && part[0] != '\n' {
				text = append(text, label...)
			}
			text, returned = append(text, part...), true
		}
		goesOn, returned = false, false
	}
	if !chunk.Open && !bytes.HasSuffix(text, []byte{'\n'}) {
		text = append(text, '\n')
	}
	return text
}

func (m *Merger) write(chunk link.Chunk) {
	ours := chunk.Proc == job.Proc{}
	if len(chunk.Data) == 0 || m.broken[chunk.Stream] && !ours {
		return
	}
	m.last = link.Chunk{Proc: chunk.Proc, Node: chunk.Node, Stream: chunk.Stream, Open: chunk.Open}
	unfinished := chunk.Data[bytes.LastIndexByte(chunk.Data, '\n')+1:]
	m.redrawn = m.midLine && m.redrawn && len(unfinished) == len(chunk.Data) || bytes.IndexByte(unfinished, '\r') >= 0
	m.midLine, m.returned = len(unfinished) > 0, bytes.HasSuffix(unfinished, []byte{'\r'})
	if err := m.sink.Write(chunk); err != nil && !ours {
		m.broken[chunk.Stream] = true
		m.sink.Failed(chunk.Stream, err)
	}
}
