// Package input carries the launcher's stdin to ranks that cannot have the descriptor itself. It takes from the
// caller only what a rank has read, so that the rest is still there for the next command of a script.
//
// A Source in the launcher sends input without consuming it. A Feeder on the rank's node writes it to a pipe, and
// reports how much has left that pipe.
package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
)

const (
	// MaxReplay is how much of a pipe's input is kept for a restart.
	MaxReplay = 64 << 20
	// window is how much of a pipe is on its way at a time. A pipe shows only its start, so more can be sent only
	// when that has been read.
	window = 1 << 20
)

// kind is zero where there is no stdin.
type kind uint8

const (
	// seekable is a file, which is read without moving its offset.
	seekable kind = iota + 1
	// peekable is a pipe or a socket.
	peekable
	// device is a terminal or the like, of which nothing can be left unread or read again.
	device
)

// Source is the stdin of one launch, through all its attempts. Its methods may be called while Send runs.
type Source struct {
	file    *os.File
	kind    kind
	socket  bool
	replays bool
	// start is the offset that a file had at first.
	start int64

	// progress is signalled when taken has grown.
	progress chan struct{}

	mu sync.Mutex
	// taken is how much a rank has read in this attempt, and consumed how much has left a pipe in all attempts.
	taken, consumed int64
	// peeked is how much of a pipe has been sent beyond consumed.
	peeked int64
	// kept is all that was consumed, unless that has outgrown MaxReplay.
	kept     []byte
	outgrown bool
	// settled means that the attempt is over, and promised that a restart counts on kept.
	settled, promised bool
}

// Open looks at what stdin is. A nil file is empty. replays means that the launch may be restarted, and the file should
// then come from Detach.
func Open(file *os.File, replays bool) *Source {
	s := &Source{file: file, replays: replays, progress: make(chan struct{}, 1)}
	info, err := file.Stat()
	if err != nil {
		return s
	}

	switch info.Mode().Type() {
	case fs.ModeNamedPipe:
		s.kind = peekable
	case fs.ModeSocket:
		s.kind, s.socket = peekable, true
	case 0, fs.ModeDevice:
		s.kind = seekable
		s.start, err = file.Seek(0, io.SeekCurrent)
	default:
		s.kind = device
	}
	if err != nil {
		s.kind = device
	}
	return s
}

// Inheritable reports whether a local rank may read the descriptor itself. A pipe must pass through the launcher to
// be replayed.
func (s *Source) Inheritable() bool { return s.kind != peekable || !s.replays }

// Send gives one attempt's input to deliver, in pieces of at most a size and then as nil, until ctx ends or deliver
// returns false. deliver must not keep the data.
func (s *Source) Send(ctx context.Context, size int, deliver func([]byte) bool) error {
	defer deliver(nil)
	inPieces := func(data []byte) bool {
		for piece := range slices.Chunk(data, size) {
			if !deliver(piece) {
				return false
			}
		}
		return ctx.Err() == nil
	}

	var err error
	switch s.kind {
	case seekable:
		err = s.sendFile(make([]byte, size), inPieces)
	case peekable:
		err = s.sendPipe(ctx, inPieces)
	case device:
		err = sendDevice(ctx, s.file, make([]byte, size), inPieces)
	}
	if isWriteOnly(err) || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *Source) sendFile(buffer []byte, deliver func([]byte) bool) error {
	for offset := s.start; ; {
		n, err := s.file.ReadAt(buffer, offset)
		offset += int64(n)
		if !deliver(buffer[:n]) || err != nil {
			return err
		}
	}
}

func (s *Source) sendPipe(ctx context.Context, deliver func([]byte) bool) error {
	s.mu.Lock()
	earlier := s.kept
	s.mu.Unlock()
	if !deliver(earlier) {
		return nil
	}

	waiter, err := newWaiter(ctx)
	if err != nil {
		return err
	}
	defer waiter.close()

	var buffer []byte
	for waiter.awaitInput(s.file) {
		if buffer == nil {
			buffer = make([]byte, window)
		}
		n, err := s.peek(buffer)
		if err != nil {
			return err
		}
		if !deliver(buffer[:n]) || !s.awaitTaken(ctx) {
			return nil
		}
	}
	return nil
}

// peek copies the start of the pipe, which may be nothing.
func (s *Source) peek(buffer []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settled {
		return 0, io.EOF
	}
	if len(s.kept) > MaxReplay && !s.promised {
		s.kept, s.outgrown = nil, true
	}

	n, err := readNow(s.file, s.socket, buffer, leave)
	s.peeked = int64(n)
	return n, err
}

// awaitTaken returns once all that was sent has been read, and has left the pipe. It is false if ctx ends first.
func (s *Source) awaitTaken(ctx context.Context) bool {
	for {
		s.mu.Lock()
		done := s.taken >= s.consumed+s.peeked
		if done {
			s.consume()
		}
		s.mu.Unlock()
		if done {
			return true
		}

		select {
		case <-s.progress:
		case <-ctx.Done():
			return false
		}
	}
}

// consume removes from a pipe what a rank has read of it. It is called with mu held, and does not block.
func (s *Source) consume() {
	due := min(s.taken-s.consumed, s.peeked)
	s.peeked = 0
	if due <= 0 {
		return
	}

	s.consumed += due
	for data := make([]byte, due); len(data) > 0; {
		n, _ := readNow(s.file, s.socket, data, remove)
		if n == 0 { // Another reader of the pipe has been quicker, and what it took cannot be replayed.
			s.outgrown = true
			return
		}
		if s.replays && !s.outgrown {
			s.kept = append(s.kept, data[:n]...)
		}
		data = data[n:]
	}
	if !s.socket {
		widen(s.file)
	}
}

// Taken says how much of this attempt's input some rank has read.
func (s *Source) Taken(bytes int64) {
	s.mu.Lock()
	s.taken = max(s.taken, bytes)
	s.mu.Unlock()

	select {
	case s.progress <- struct{}{}:
	default:
	}
}

// Settle ends an attempt, and leaves stdin just after what its ranks have read.
func (s *Source) Settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settled = true
	switch {
	case s.kind == peekable:
		s.consume()
	case s.kind == seekable && s.taken > 0: // Otherwise the offset may be another reader's business.
		_, _ = s.file.Seek(s.start+s.taken, io.SeekStart)
	}
}

// PromiseReplay reports whether another attempt can get the same input. If so, that stays true.
func (s *Source) PromiseReplay() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promised = !s.outgrown && (s.promised || len(s.kept) <= MaxReplay)
	return s.promised
}

// Rewind prepares the next attempt.
func (s *Source) Rewind() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken, s.settled, s.promised = 0, false, false
	if s.kind == seekable && s.replays { // Otherwise no rank has run yet.
		_, _ = s.file.Seek(s.start, io.SeekStart) // It could be told its offset, so it can be set.
	}
}
