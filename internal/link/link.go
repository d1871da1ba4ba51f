// Package link carries framed messages between the launcher and its agents.
//
// A link has a control lane and one lane for each standard stream. The streams' lanes are limited by
// credit, so a receiver can always read on: control messages get through however slow the user's reader is.
package link

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"tutti/internal/job"
	"tutti/internal/wire"
)

// maxBacklog bounds the control messages that wait for a peer that has stopped reading.
const maxBacklog = 2 * maxFrame

// ErrClosed is the error of a link that this side closed.
var ErrClosed = errors.New("link closed")

// Handler receives what arrives on a link, in order, on the link's own goroutine.
type Handler struct {
	Message func(*wire.Message)
	// Chunk must not block. Each chunk holds one credit until it is given back with Release.
	Chunk func(job.Chunk)
	// Closed is the last call.
	Closed func(error)
}

// Options tune a link.
type Options struct {
	// Window is how many chunks of each stream this side will hold, from 1 to 255.
	Window int
	// Relay leaves the messages that concern only the launcher undecoded, with no field set.
	Relay bool
	// Answering holds the hello back until there is an answer to go with it. The peer can send no chunk before that.
	Answering bool
}

// Link is one end of a connection between two of tutti's processes.
type Link struct {
	conn    io.ReadWriteCloser
	options Options
	workers sync.WaitGroup
	writing sync.Mutex
	hello   []byte // guarded by writing, until it goes out before the first frame
	closed  chan struct{}
	heard   atomic.Bool // bytes have arrived since the watch last looked
	paused  atomic.Bool // the peer has said that it will be silent

	mu        sync.Mutex
	sendable  sync.Cond // the queue has frames
	credited  [job.Streams]sync.Cond
	flushed   sync.Cond
	queue     [][]byte
	backlog   int
	credit    [job.Streams]int
	unclaimed [job.Streams]int // the peer's remaining credit
	owed      [job.Streams]int // released, and not yet given back
	err       error
}

// New returns a link over conn, whose Close must interrupt its Read and Write. Start sets it going.
func New(conn io.ReadWriteCloser, options Options) *Link {
	l := &Link{conn: conn, options: options, closed: make(chan struct{})}
	l.sendable.L, l.flushed.L = &l.mu, &l.mu
	for stream := range job.Streams {
		l.credited[stream].L = &l.mu
		l.unclaimed[stream] = options.Window
	}
	l.hello = frameOf(kindHello, append([]byte{byte(options.Window)}, protocol...))
	if !options.Answering {
		l.enqueue(nil)
	}
	return l
}

// Start begins reading and writing.
func (l *Link) Start(handler Handler) {
	l.workers.Go(l.writeLoop)
	l.workers.Go(func() { handler.Closed(l.fail(l.readLoop(handler))) })
}

// Send queues a control message, and never blocks. A link that cannot take it closes.
func (l *Link) Send(m *wire.Message) { Broadcast(m, l) }

// Broadcast sends one message on several links, encoding it once.
func Broadcast(m *wire.Message, links ...*Link) {
	if len(links) == 0 {
		return
	}
	frame, err := encodeMessage(m)
	for _, l := range links {
		if err != nil {
			_ = l.fail(err)
		} else {
			l.enqueue(frame)
		}
	}
}

// SendChunk waits for credit and writes the chunk. Its data is free for reuse on return.
func (l *Link) SendChunk(c job.Chunk) error {
	l.mu.Lock()
	for l.credit[c.Stream] == 0 && l.err == nil {
		l.credited[c.Stream].Wait()
	}
	l.credit[c.Stream]--
	err := l.err
	l.mu.Unlock()
	if err != nil {
		return err
	}
	buffer := newChunkBuffer()
	defer chunkBuffers.Put(buffer)
	return l.write(appendChunk(buffer[:0], c))
}

// Release ends all use of a chunk that arrived, and of its data. Credit goes back half a window at a time.
func (l *Link) Release(c job.Chunk) {
	recycle(c.Data)
	l.mu.Lock()
	owed := l.owed[c.Stream] + 1
	due := owed >= l.options.Window/2
	if l.owed[c.Stream] = owed; due {
		l.owed[c.Stream] = 0
		l.unclaimed[c.Stream] += owed
	}
	l.mu.Unlock()

	if due {
		l.enqueue(frameOf(kindCredit, []byte{byte(c.Stream), byte(owed)}))
	}
}

// Flush waits until the queued messages are written or the link has closed.
func (l *Link) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.backlog > 0 && l.err == nil {
		l.flushed.Wait()
	}
}

// Close ends the link at once, dropping what is queued.
func (l *Link) Close() { _ = l.fail(ErrClosed) }

// Wait returns when the link has closed and its handler has had its last call.
func (l *Link) Wait() { l.workers.Wait() }

// fail closes the link and returns the first reason for which it was closed.
func (l *Link) fail(err error) error {
	l.mu.Lock()
	first := l.err == nil
	if first {
		l.err, l.queue = err, nil
		l.sendable.Broadcast()
		l.flushed.Broadcast()
		for stream := range job.Streams {
			l.credited[stream].Broadcast()
		}
	}
	err = l.err
	l.mu.Unlock()
	if first {
		close(l.closed)
		_ = l.conn.Close()
	}
	return err
}

func (l *Link) enqueue(frame []byte) {
	l.mu.Lock()
	overflow := l.backlog+len(frame) > maxBacklog
	if l.err == nil && !overflow {
		l.queue = append(l.queue, frame)
		l.backlog += len(frame)
		l.sendable.Signal()
	}
	l.mu.Unlock()
	if overflow {
		_ = l.fail(errors.New("it stopped reading its messages"))
	}
}

func (l *Link) writeLoop() {
	for {
		l.mu.Lock()
		for len(l.queue) == 0 && l.err == nil {
			l.sendable.Wait()
		}
		frames, closed := l.queue, l.err != nil
		l.queue = nil
		l.mu.Unlock()
		if closed {
			return
		}
		// After a failed write the reader ends the link, once it has read the peer's last words.
		_ = l.write(frames...)
		l.mu.Lock()
		for _, frame := range frames {
			l.backlog -= len(frame)
		}
		l.flushed.Broadcast()
		l.mu.Unlock()
	}
}

// write sends pieces with nothing in between, joining the small ones.
func (l *Link) write(pieces ...[]byte) error {
	const small = 8 << 10
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.hello != nil {
		pieces, l.hello = slices.Insert(slices.Clip(pieces), 0, l.hello), nil
	}
	for len(pieces) > 0 {
		batch := pieces[0][:len(pieces[0]):len(pieces[0])]
		for pieces = pieces[1:]; len(pieces) > 0 && len(batch)+len(pieces[0]) <= small; pieces = pieces[1:] {
			batch = append(batch, pieces[0]...)
		}
		if len(batch) == 0 {
			continue
		}
		if _, err := l.conn.Write(batch); err != nil {
			return err
		}
	}
	return nil
}

func (l *Link) readLoop(handler Handler) error {
	reader := bufio.NewReader(listener{l})
	if err := l.readHello(reader); err != nil {
		return err
	}
	for {
		if err := l.receive(handler, reader); err != nil {
			return err
		}
	}
}

func (l *Link) readHello(reader io.Reader) error {
	kind, size, err := readHeader(reader)
	if err != nil {
		return err
	}
	body, err := readBody(reader, size)
	if err != nil {
		return err
	}
	if kind != kindHello || len(body) == 0 || string(body[1:]) != protocol {
		return fmt.Errorf("it is another version of tutti, which does not speak %q", protocol)
	}
	for stream := range job.Streams {
		l.addCredit(stream, int(body[0]))
	}
	return nil
}

func (l *Link) receive(handler Handler, reader io.Reader) error {
	kind, size, err := readHeader(reader)
	if err != nil {
		return err
	}
	if kind == kindChunk {
		return l.receiveChunk(handler, reader, size)
	}
	switch body, err := readBody(reader, size); {
	case err != nil:
		return err
	case kind == kindReport && l.options.Relay:
		handler.Message(&wire.Message{Unread: body})
	case kind == kindMessage || kind == kindReport:
		m, err := decodeMessage(body)
		if err == nil {
			handler.Message(m)
		}
		return err
	case kind == kindPause || kind == kindResume:
		l.paused.Store(kind == kindPause)
	case kind != kindHeartbeat:
		return l.takeCredit(kind, body)
	}
	return nil
}

func (l *Link) receiveChunk(handler Handler, reader io.Reader, size int) error {
	c, err := readChunk(reader, size)
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.unclaimed[c.Stream]--
	overdrawn := l.unclaimed[c.Stream] < 0
	l.mu.Unlock()
	if overdrawn {
		return errors.New("it sent more than its credit")
	}
	handler.Chunk(c)
	return nil
}

func (l *Link) takeCredit(kind frameKind, body []byte) error {
	if kind != kindCredit || len(body) != 2 || job.Stream(body[0]) >= job.Streams {
		return errors.New("malformed frame")
	}
	l.addCredit(job.Stream(body[0]), int(body[1]))
	return nil
}

func (l *Link) addCredit(stream job.Stream, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.credit[stream] += n
	for range n {
		l.credited[stream].Signal()
	}
}
