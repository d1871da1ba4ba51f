// Package output moves the ranks' output to the user, whole lines at a time and without loss.
//
// A Pump on the rank's node cuts a stream into chunks. A Merger in the launcher writes them. A line that
// is too long or too slow for one chunk is sent in parts, each after the last was written, and the
// Merger holds other ranks back meanwhile. So memory does not depend on the length of lines.
package output

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

const (
	// MaxLine is the longest line that is kept whole.
	MaxLine = 16 << 20
	// Patience is how long a line waits for another rank's line to end.
	Patience = time.Second

	bufferSize = 64 << 10
	// promptDelay is how long the start of a line waits for the rest before it is shown.
	promptDelay = 20 * time.Millisecond
	// stdioBlock divides the size of the writes with which C's stdio empties a full buffer.
	stdioBlock = 4096
)

type buffer [bufferSize]byte

// Most streams are idle most of the time, and then hold no buffer.
var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Pump reads one stream of one rank.
type Pump struct {
	file   *os.File
	raw    syscall.RawConn
	source link.Chunk
	send   func(link.Chunk) error

	buffer  *buffer
	held    int  // the length of the unfinished line with which buffer starts
	emptied bool // the last read left the pipe empty
	burst   int  // bytes read since the pipe was last empty
	line    line
	bulk    bulk
	waited  time.Duration // in the last send

	mu     sync.Mutex
	endAt  time.Time // set by Finish
	budget int
}

// line is the state of the unfinished line.
type line struct {
	began time.Time
	sent  int
	stale bool
	// buffered marks a line that stdio cut. It is no prompt, and the rest may be long in coming.
	buffered bool
}

// NewPump returns a pump for a pollable file. send must not keep the data, and returns only when
// a partial chunk has been written.
func NewPump(file *os.File, proc job.Proc, stream job.Stream, send func(link.Chunk) error) *Pump {
	p := &Pump{source: link.Chunk{Proc: proc, Stream: stream}, send: send}
	p.use(file)
	return p
}

func (p *Pump) use(file *os.File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.file = file
	p.raw, _ = file.SyscallConn() // fails only for a nil file
}

// Run forwards the stream to its end, or until send fails, and closes the file.
func (p *Pump) Run() {
	defer func() { _ = p.file.Close() }()
	defer p.bulk.close()
	for err := error(nil); err == nil; {
		var n int
		switch n, err = p.read(p.due()); {
		case err == nil:
			if err = p.forward(n); err == nil && p.bulk.busy(p.raw, n) {
				err = p.runBulk()
			}
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = p.sendPart()
		case p.held > 0 || p.line.sent > 0:
			_ = p.emit(p.takeHeld(), false)
		}
	}
}

// Finish makes Run return although some stray process may still hold the stream open.
// What is in the pipe is still sent, as is what arrives within linger.
func (p *Pump) Finish(linger time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endAt, p.budget = time.Now().Add(linger), MaxLine
	_ = p.file.SetReadDeadline(time.Now())
}

// due returns when the unfinished line next needs attention, or zero.
func (p *Pump) due() time.Time {
	switch {
	case p.line.sent > 0 && !p.line.stale:
		return p.line.began.Add(Patience)
	case p.held > 0 && !p.line.buffered:
		return p.line.began.Add(promptDelay)
	}
	return time.Time{}
}

func (p *Pump) forward(n int) error {
	fresh := p.held == 0 && p.line.sent == 0 || p.line.buffered
	p.held += n
	data := p.buffer[:p.held]
	if p.line.sent > 0 {
		if n >= stdioBlock/2 {
			// The rank was writing all along. Time that it spent waiting for us is not held against it.
			p.line.began = p.line.began.Add(p.waited)
		}
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 {
			return p.sendPart()
		}
		if err := p.emit(data[:end], false); err != nil {
			return err
		}
		data = data[end:]
	}
	if end := bytes.LastIndexByte(data, '\n') + 1; end > 0 {
		if err := p.emit(data[:end], false); err != nil {
			return err
		}
		data = data[end:]
	}
	if ended := len(data) < p.held; ended || fresh {
		p.line = line{began: time.Now(), buffered: (ended || p.line.buffered) && p.burst%stdioBlock == 0}
	}
	if p.emptied {
		p.burst = 0
	}
	p.held = copy(p.buffer[:], data)
	if p.held == bufferSize {
		return p.sendPart()
	}
	return nil
}

func (p *Pump) sendPart() error {
	p.line.buffered = false
	p.line.stale = p.line.stale || p.line.sent > MaxLine || time.Since(p.line.began) >= Patience
	return p.emit(p.takeHeld(), true)
}

func (p *Pump) takeHeld() []byte {
	if p.buffer == nil {
		return nil
	}
	data := p.buffer[:p.held]
	p.held = 0
	return data
}

func (p *Pump) emit(data []byte, open bool) error {
	chunk := p.source
	chunk.Data, chunk.Open, chunk.Continues, chunk.Stale = data, open, p.line.sent > 0, open && p.line.stale
	if p.line.sent += len(data); !open {
		p.line = line{}
	}
	start := time.Now()
	err := p.send(chunk)
	p.waited = time.Since(start)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.endAt.IsZero() {
		p.endAt, p.budget = p.endAt.Add(p.waited), p.budget-len(data)
	}
	return err
}

// read adds to the buffer. What is already in the pipe always comes before a deadline.
func (p *Pump) read(due time.Time) (n int, err error) {
	attempt := func(fd uintptr) bool {
		n, err = p.readNow(fd)
		return !errors.Is(err, unix.EAGAIN)
	}
	for {
		finished, spent := p.arm(due)
		if spent {
			return 0, io.EOF
		}
		if waitErr := p.raw.Read(attempt); !errors.Is(waitErr, os.ErrDeadlineExceeded) {
			return n, errors.Join(err, waitErr)
		}
		got := false
		if controlErr := p.raw.Control(func(fd uintptr) { got = attempt(fd) }); got || controlErr != nil {
			return n, errors.Join(err, controlErr)
		}
		if finished {
			return 0, io.EOF
		}
		if !due.IsZero() && !time.Now().Before(due) {
			return 0, os.ErrDeadlineExceeded
		}
	}
}

// arm sets the next deadline, and reports whether Finish's time or byte budget has run out.
func (p *Pump) arm(due time.Time) (finished, spent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ending := !p.endAt.IsZero()
	if ending && (due.IsZero() || p.endAt.Before(due)) {
		due = p.endAt
	}
	_ = p.file.SetReadDeadline(due)
	return ending && !time.Now().Before(p.endAt), ending && p.budget <= 0
}

func (p *Pump) readNow(fd uintptr) (int, error) {
	if p.buffer == nil {
		p.buffer, _ = buffers.Get().(*buffer)
	}
	room := bufferSize - p.held
	if room > stdioBlock {
		room -= room % stdioBlock
	}
	n, err := gather(int(fd), p.buffer[p.held:][:room])
	if n > 0 {
		p.burst, p.emptied = p.burst+n, n < room
		return n, nil
	}
	if p.burst = 0; p.held == 0 {
		buffers.Put(p.buffer)
		p.buffer = nil
	}
	if errors.Is(err, unix.EAGAIN) {
		return 0, unix.EAGAIN
	}
	return 0, io.EOF // a pseudo-terminal ends with EIO
}

// gather reads on while a terminal seems to have more. It gives under 4 KiB at a time, and a chunk costs nearly the
// same whatever its size.
func gather(fd int, into []byte) (int, error) {
	const busyRead = 512
	total, err := unix.Read(fd, into)
	for n := total; n >= busyRead && n < stdioBlock && total < len(into); total += n {
		n, _ = unix.Read(fd, into[total:])
		n = max(n, 0)
	}
	return total, err
}
