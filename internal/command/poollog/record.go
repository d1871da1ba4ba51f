// Package poollog is the format of the log in which a pool records the attempts at its lines.
package poollog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"tutti/internal/cli"
	"tutti/internal/job"
)

const (
	// logVersion changes only if a field's meaning does.
	logVersion = 1
	// RecordStart begins every record, and cannot occur inside one, where quotes are escaped.
	RecordStart = `{"version":1,"text":"`
	// MaxRecord leaves room for the longest line with every byte escaped, and for a message that quotes it.
	MaxRecord = 16 * cli.MaxLine
)

// Record is one line of a log: one attempt at one job.
type Record struct {
	Version int     `json:"version"`
	Text    *string `json:"text"`
	// Bytes has the text too, if that is not UTF-8, which JSON would change.
	Bytes   []byte    `json:"bytes,omitempty"`
	Line    int       `json:"line"`
	Attempt int       `json:"attempt"`
	Status  *int      `json:"status"`
	Hosts   []string  `json:"hosts"`
	Queued  time.Time `json:"queued"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended"`
	Cause   *Cause    `json:"cause"`
	// Dir may be missing, and the record then holds for any directory and any variables.
	Dir       string            `json:"dir,omitempty"`
	DirBytes  []byte            `json:"dir_bytes,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`

	// The first release wrote none of the further fields.

	Name string `json:"name,omitempty"`
	// Results is the attempt's folder, as an absolute path.
	Results string `json:"results,omitempty"`
	// Ranks and Cores are the most at a time, and MaxRSS is in bytes.
	Seconds     float64 `json:"seconds"`
	Ranks       int     `json:"ranks"`
	Cores       int     `json:"cores"`
	CoreSeconds float64 `json:"core_seconds"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	MaxRSS      int64   `json:"max_rss"`
	// Run is when that run of the pool began, and PoolCores how many it had then.
	Run       time.Time `json:"run,omitzero"`
	PoolCores int       `json:"pool_cores,omitempty"`
	// Stopped is Interrupted or Cancelled for an attempt that did not fail by itself.
	Stopped Outcome `json:"stopped,omitempty"`
	// SetAside marks a failure on a node that had been set aside meanwhile.
	SetAside bool `json:"set_aside,omitempty"`
}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
	Cancelled   Outcome = "cancelled"
)

// Outcome goes by the cause only for a record of the first release, which names no run. A script that has signalled
// its own launch has such a cause too, and has failed.
func (r Record) Outcome() Outcome {
	signalled := r.Cause != nil && (r.Cause.Kind == job.CauseInterrupted || r.Cause.Kind == job.CauseCancelled)
	switch {
	case *r.Status == 0:
		return Succeeded
	case r.Stopped == Interrupted, r.Stopped == Cancelled:
		return r.Stopped
	case r.Run.IsZero() && signalled:
		return Interrupted
	}
	return Failed
}

// Cause is why an attempt has failed.
type Cause struct {
	Kind    job.Cause `json:"kind"`
	Message string    `json:"message"`
}

// Encode returns a record with its newline.
func (r Record) Encode() ([]byte, error) {
	r.Version = logVersion
	r.Bytes, r.DirBytes = unlessUTF8(*r.Text), unlessUTF8(r.Dir)

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r)
	return text.Bytes(), err
}

func unlessUTF8(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}

// exactly is the inverse of unlessUTF8.
func exactly(text string, raw []byte) string {
	if raw != nil {
		return string(raw)
	}
	return text
}

var errNoRecord = errors.New("is no record of a pool's")

func decode(text []byte, each func(Record)) error {
	var r Record
	err := json.Unmarshal(text, &r)
	switch {
	case r.Version > logVersion:
		return fmt.Errorf("has version %d, which needs a newer tutti", r.Version)
	case err != nil || r.Version < 1 || r.Text == nil || r.Status == nil:
		return errNoRecord
	}

	r.Text, r.Dir = new(exactly(*r.Text, r.Bytes)), exactly(r.Dir, r.DirBytes)
	each(r)
	return nil
}

// Tail is how a log ends.
type Tail struct {
	// Whole is the size of all but a last record that was cut off.
	Whole int64
	Cut   bool
	// Open means that the last record lacks only its newline.
	Open bool
}

// Read gives each whole record to a function, in order. It holds one at a time.
func Read(from io.Reader, each func(Record)) (t Tail, err error) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, MaxRecord)
	lines.Split(new(lineSplitter).split)

	number, isLog := 1, false
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		ended := bytes.HasSuffix(line, []byte("\n")) || bytes.HasSuffix(line, []byte("\r"))
		text := bytes.Trim(line, "\ufeff \t\r\n")
		isLog = isLog || len(bytes.Trim(text, "\x00")) > 0
		if isLog { // after a machine's crash, zeros may stand where the last records were
			text = bytes.Trim(text, "\x00 \t\r")
		}

		if len(text) > 0 {
			err = decode(afterCutRecords(text), each)
		}
		if !ended && (len(text) == 0 || err != nil && isCutOff(text)) {
			t.Cut = true
			return t, nil
		}
		if err != nil {
			return t, fmt.Errorf("its line %d %w", number, err)
		}
		t.Whole += int64(len(line))
		t.Open = !ended
	}

	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return t, fmt.Errorf("its line %d is longer than a record's limit of %d MiB", number, MaxRecord>>20)
	}
	return t, lines.Err()
}

// lineSplitter remembers how far it has searched, so that a long line that comes in small pieces costs linear time.
type lineSplitter struct{ searched int }

// split ends a line after LF, CRLF or CR, and keeps every byte. Records that only CR parts would otherwise pass for
// cut ones before the last.
func (s *lineSplitter) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := len(data)
	if i := bytes.IndexAny(data[s.searched:], "\r\n"); i >= 0 {
		end = s.searched + i
	}

	switch rest := data[end:]; {
	case bytes.HasPrefix(rest, []byte("\r\n")):
		advance = end + 2
	case bytes.HasPrefix(rest, []byte("\n")), len(rest) > 1:
		advance = end + 1
	case atEOF && len(data) > 0:
		advance = len(data)
	default:
		s.searched = end
		return 0, nil, nil
	}
	s.searched = 0
	return advance, data[:advance], nil
}

// isCutOff reports whether some text can be the start of a record. It spares a file that is something else.
func isCutOff(text []byte) bool {
	start := []byte(RecordStart)
	return bytes.HasPrefix(start, text) || bytes.HasPrefix(text, start) && !json.Valid(text)
}

// afterCutRecords passes over the parts of records that a full disk has left before a whole one, on the same line.
func afterCutRecords(line []byte) []byte {
	start := []byte(RecordStart)
	last := bytes.LastIndex(line, start)
	if last > 0 && (bytes.HasPrefix(line, start) || bytes.HasPrefix(start, line[:last])) {
		return line[last:]
	}
	return line
}
