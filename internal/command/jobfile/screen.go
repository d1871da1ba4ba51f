package jobfile

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"tutti/internal/job"
)

// maxLine is the longest line of a job's that is kept whole.
const maxLine = 1 << 20

// Screen is the output that all jobs share. It keeps their lines whole, and the line of progress below them.
// Each of its methods may wait for a reader, so the sweep's loop calls none.
type Screen struct {
	Stdout, Stderr io.Writer
	// Together means that they lead to one place. Otherwise neither waits for the other.
	Together bool
	// Width gives the columns of Stderr, or 0 if that is no terminal.
	Width func() int

	// writingStderr also guards shown, which is the line of progress.
	writingStdout, writingStderr sync.Mutex
	shown                        string
	// broken means that a write has failed.
	broken atomic.Bool
}

const eraseLine = "\r\x1b[K"

func (s *Screen) progress(text string) {
	width := s.Width()
	if width == 0 {
		return
	}

	s.writingStderr.Lock()
	defer s.writingStderr.Unlock()
	if text != "" || s.shown != "" {
		s.shown = fmt.Sprintf("%.*s", width-1, text)
		_, _ = io.WriteString(s.Stderr, eraseLine+s.shown)
	}
}

// write takes a job's lines.
func (s *Screen) write(stream job.Stream, lines []byte) (err error) {
	switch {
	case stream == job.Stderr:
		err = s.writeAboveProgress(s.Stderr, lines)
	case s.Together:
		err = s.writeAboveProgress(s.Stdout, lines)
	default:
		s.writingStdout.Lock()
		defer s.writingStdout.Unlock()
		_, err = s.Stdout.Write(lines)
	}

	if err != nil {
		s.broken.Store(true)
	}
	return err
}

func (s *Screen) writeAboveProgress(to io.Writer, lines []byte) error {
	s.writingStderr.Lock()
	defer s.writingStderr.Unlock()
	if s.shown != "" {
		_, _ = io.WriteString(s.Stderr, eraseLine)
		defer func() { _, _ = io.WriteString(s.Stderr, s.shown) }()
	}
	_, err := to.Write(lines)
	return err
}

func (s *Screen) writers() (stdout, stderr *lineWriter) {
	return &lineWriter{screen: s, stream: job.Stdout}, &lineWriter{screen: s, stream: job.Stderr}
}

// lineWriter is one stream of one job.
type lineWriter struct {
	screen *Screen
	stream job.Stream
	// mu is for a launch that has given up on a write.
	mu   sync.Mutex
	open []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := bytes.LastIndexByte(data, '\n') + 1
	if len(w.open)+len(data)-end > maxLine {
		end = len(data)
	}
	if end == 0 {
		w.open = append(w.open, data...)
		return len(data), nil
	}

	err := w.screen.write(w.stream, append(w.open, data[:end]...))
	w.open = bytes.Clone(data[end:])
	return len(data), err
}

// interject writes whole lines of tutti's own, after any line that the job has left open.
func (w *lineWriter) interject(lines []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.appendLines(lines)
	return w.flush()
}

// postpone is interject, but leaves the writing to finish, and so never waits.
func (w *lineWriter) postpone(lines []byte) {
	if w.mu.TryLock() {
		defer w.mu.Unlock()
		w.appendLines(lines)
	}
}

// finish ends an open line, so that another job's does not run into it. A launch that has left a write unfinished has
// failed already.
func (w *lineWriter) finish() error {
	if !w.mu.TryLock() {
		return nil
	}
	defer w.mu.Unlock()
	w.appendLines(nil)
	return w.flush()
}

func (w *lineWriter) appendLines(lines []byte) {
	if len(w.open) > 0 && !bytes.HasSuffix(w.open, []byte("\n")) {
		w.open = append(w.open, '\n')
	}
	w.open = append(w.open, lines...)
}

func (w *lineWriter) flush() error {
	if len(w.open) == 0 {
		return nil
	}
	lines := w.open
	w.open = nil
	return w.screen.write(w.stream, lines)
}
