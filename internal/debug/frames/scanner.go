package frames

import (
	"bytes"
	"regexp"
	"strconv"
)

const (
	// MaxDepth is how many frames of a stack are read.
	MaxDepth = 256
	maxLine  = 4096
)

// rawFrame is a line of glibc's backtrace_symbols, after the frame's number as Open MPI or UCX gives it, if any.
func rawFrame() *regexp.Regexp {
	const number = `(?:(?:\[[^\]]*\] )?\[ *(\d+)\] | *(\d+)  )?`
	return regexp.MustCompile(`^` + number + `(.+?)(?:\(([^()+]*)(?:\+(0x[0-9a-f]+|0))?\))? ?\[(0x[0-9a-f]+)\]$`)
}

// Scanner finds the last backtrace in a stream. Its zero value is ready.
type Scanner struct {
	// form is compiled at the first line that may be a frame.
	form    *regexp.Regexp
	partial []byte
	trace   []Raw
	// open means that the last line was a frame, and handled that the frames of the signal's handler are behind.
	open, handled bool
}

// Scan takes the stream's next bytes.
func (s *Scanner) Scan(data []byte) {
	for line := range bytes.Lines(data) {
		whole := bytes.HasSuffix(line, []byte{'\n'})
		if len(s.partial) > 0 || !whole {
			s.partial = append(s.partial, line[:min(len(line), maxLine-len(s.partial))]...)
			line = s.partial
		}
		if whole {
			s.line(bytes.TrimRight(line, "\r\n"))
			s.partial = s.partial[:0]
		}
	}
}

func (s *Scanner) line(line []byte) {
	var match [][]byte
	if len(line) < maxLine-1 && bytes.HasSuffix(line, []byte{']'}) && bytes.Contains(line, []byte("[0x")) {
		if s.form == nil {
			s.form = rawFrame()
		}
		match = s.form.FindSubmatch(line)
	}
	if match == nil {
		s.open = false
		return
	}
	number := string(match[1]) + string(match[2])
	if number == "" && bytes.Contains(line, []byte(" [0x")) { // glibc puts no space there, so this is some other text
		s.open = false
		return
	}

	if number == "0" || number == "" && !s.open {
		s.trace, s.handled = nil, false
	}
	s.open = true

	raw := Raw{Object: string(match[3]), Symbol: string(match[4])}
	address := match[5]
	if len(address) == 0 { // the program is not position-independent
		address = match[6]
	}
	raw.Address, _ = strconv.ParseUint(string(address), 0, 64)
	if !s.handled && len(s.trace) > 0 && isOfC(s.trace[len(s.trace)-1].Object) {
		raw.Exact, s.handled = true, true
	}
	if len(s.trace) < MaxDepth {
		s.trace = append(s.trace, raw)
	}
}

// Trace returns the frames, from the innermost out.
func (s *Scanner) Trace() []Raw { return s.trace }
