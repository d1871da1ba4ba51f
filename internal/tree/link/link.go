// Package link carries frames between two of tutti's processes. It knows nothing of what they say.
//
// A link has a control lane, a lane for bulky messages and one lane for each standard stream. All but the first are
// limited by credit, so a receiver can always read on: control messages get through however slow the user's reader is.
package link

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"tutti/internal/job"
)

// A link closes when a lane already holds this much for a peer that has stopped reading, and gets more.
const (
	maxControlBacklog = 256 << 20
	maxBulkBacklog    = MaxMessage
)

// ErrClosed is the error of a link that this side closed.
var ErrClosed = errors.New("link closed")

// Handler receives what arrives on a link, in order within each lane, on the link's own goroutine.
type Handler struct {
	// Message closes the link by returning an error.
	Message func(class Class, body []byte) error
	// Chunk must not block. Each chunk holds one credit until it is given back with Release.
	Chunk func(Chunk)
	// Closed is the last call.
	Closed func(error)
}

// Options tune a link.
type Options struct {
	// Window is how many chunks of each stream this side will hold, from 1 to 255.
	Window int
	// Answering holds the hello back until there is an answer to go with it. The peer can send no chunk before that.
	Answering bool
}

// Link is one end of a connection.
type Link struct {
	conn    io.ReadWriteCloser
	options Options
	workers sync.WaitGroup
	// open ends when the link closes.
	open   context.Context
	closed context.CancelFunc
	heard  atomic.Bool // bytes have arrived since the watch last looked
	paused atomic.Bool // the peer has said that it will be silent
	// assembled is the reader's own: the pieces so far of a bulky message.
	assembled []byte

	writing sync.Mutex
	hello   []byte // until it goes out before the first frame

	mu        sync.Mutex
	sendable  sync.Cond // there is a frame or a piece to write
	credited  [job.Streams]sync.Cond
	flushed   sync.Cond
	queue     [][]byte
	backlog   int
	bulk      bulkLane
	credit    [job.Streams]int
	unclaimed [job.Streams]int // the peer's remaining credit
	owed      [job.Streams]int // released, and not yet given back
	err       error
}

// New returns a link over conn, whose Close must interrupt its Read and Write. Start sets it going.
func New(conn io.ReadWriteCloser, options Options) *Link {
	l := &Link{conn: conn, options: options, bulk: bulkLane{credit: bulkWindow}}
	l.open, l.closed = context.WithCancel(context.Background())
	l.sendable.L = &l.mu
	l.flushed.L = &l.mu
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
	l.workers.Go(func() { handler.Closed(l.Fail(l.readLoop(handler))) })
}

// Send queues a message, and never blocks. A link that cannot take it closes.
func (l *Link) Send(m Message) {
	if m.bulk == nil {
		l.enqueue(m.frame)
		return
	}

	l.mu.Lock()
	overflow := l.bulk.backlog > maxBulkBacklog
	if l.err == nil && !overflow {
		l.bulk.add(m.bulk)
		l.sendable.Signal()
	}
	l.mu.Unlock()
	if overflow {
		_ = l.Fail(errNotReading)
	}
}

// SendChunk waits for credit and writes the chunk. Its data is free for reuse on return.
func (l *Link) SendChunk(c Chunk) error {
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
func (l *Link) Release(c Chunk) {
	recycle(c.Data)

	l.mu.Lock()
	l.owed[c.Stream]++
	owed := l.owed[c.Stream]
	due := owed >= l.options.Window/2
	if due {
		l.owed[c.Stream] = 0
		l.unclaimed[c.Stream] += owed
	}
	l.mu.Unlock()

	if due {
		l.enqueue(frameOf(kindCredit, []byte{byte(c.Stream), byte(owed)}))
	}
}

// Flush waits until the control lane is written or the link has closed.
func (l *Link) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.backlog > 0 && l.err == nil {
		l.flushed.Wait()
	}
}

// Close ends the link at once, dropping what is queued.
func (l *Link) Close() { _ = l.Fail(ErrClosed) }

// Wait returns when the link has closed and its handler has had its last call.
func (l *Link) Wait() { l.workers.Wait() }

// Fail closes the link for a reason, and returns the first reason for which it was closed.
func (l *Link) Fail(err error) error {
	l.mu.Lock()
	if l.err != nil {
		defer l.mu.Unlock()
		return l.err
	}
	l.err, l.queue, l.bulk = err, nil, bulkLane{}
	l.sendable.Broadcast()
	l.flushed.Broadcast()
	for stream := range job.Streams {
		l.credited[stream].Broadcast()
	}
	l.mu.Unlock()

	l.closed()
	_ = l.conn.Close()
	return err
}

var errNotReading = errors.New("it stopped reading its messages")

func (l *Link) enqueue(frame []byte) {
	l.mu.Lock()
	overflow := l.backlog > maxControlBacklog
	if l.err == nil && !overflow {
		l.queue = append(l.queue, frame)
		l.backlog += len(frame)
		l.sendable.Signal()
	}
	l.mu.Unlock()
	if overflow {
		_ = l.Fail(errNotReading)
	}
}

func (l *Link) writeLoop() {
	for {
		l.mu.Lock()
		for len(l.queue) == 0 && !l.bulk.ready() && l.err == nil {
			l.sendable.Wait()
		}
		frames, piece, closed := l.queue, l.bulk.take(), l.err != nil
		l.queue = nil
		l.mu.Unlock()
		if closed {
			return
		}

		// After a failed write the reader ends the link, once it has read the peer's last words.
		_ = l.write(append(frames, piece)...)
		recycle(piece)

		l.mu.Lock()
		for _, frame := range frames {
			l.backlog -= len(frame)
		}
		l.flushed.Broadcast()
		l.mu.Unlock()
	}
}

// write sends frames with nothing in between, joining the small ones.
func (l *Link) write(frames ...[]byte) error {
	const small = 8 << 10
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.hello != nil {
		frames = append([][]byte{l.hello}, frames...)
		l.hello = nil
	}

	for len(frames) > 0 {
		batch := slices.Clip(frames[0])
		frames = frames[1:]
		for len(frames) > 0 && len(batch)+len(frames[0]) <= small {
			batch = append(batch, frames[0]...)
			frames = frames[1:]
		}
		if len(batch) == 0 {
			continue
		}
		_, err := l.conn.Write(batch)
		if err != nil {
			return err
		}
	}
	return nil
}
