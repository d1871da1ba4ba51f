package jobfile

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
	// recordStart begins every record, and cannot occur inside one, where quotes are escaped.
	recordStart = `{"version":1,"text":"`
	// maxRecord leaves room for the longest line with every byte escaped, and for a message that quotes it.
	maxRecord = 16 * cli.MaxLine
)

// record is one line of a log: one attempt at one job.
type record struct {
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
	Cause   *cause    `json:"cause"`
	// Dir may be missing, and the record then holds for any directory and any variables.
	Dir       string            `json:"dir,omitempty"`
	DirBytes  []byte            `json:"dir_bytes,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
}

type cause struct {
	Kind    job.Cause `json:"kind"`
	Message string    `json:"message"`
}

// encode returns a record with its newline.
func (r record) encode() ([]byte, error) {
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

func decode(text []byte, each func(record)) error {
	var r record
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

// tail is how a log ends.
type tail struct {
	// whole is the size of all but a last record that was cut off.
	whole int64
	cut   bool
	// open means that the last record lacks only its newline.
	open bool
}

// readLog gives each whole record to a function, in order. It holds one at a time.
func readLog(from io.Reader, each func(record)) (t tail, err error) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxRecord)
	lines.Split(withNewline)

	number, isLog := 1, false
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		ended := bytes.HasSuffix(line, []byte("\n"))
		text := bytes.Trim(line, "\ufeff \t\r\n")
		isLog = isLog || len(bytes.Trim(text, "\x00")) > 0
		if isLog { // after a machine's crash, zeros may stand where the last records were
			text = bytes.Trim(text, "\x00 \t\r")
		}

		if len(text) > 0 {
			err = decode(afterCutRecords(text), each)
		}
		if !ended && (len(text) == 0 || err != nil && isCutOff(text)) {
			t.cut = true
			return t, nil
		}
		if err != nil {
			return t, fmt.Errorf("its line %d %w", number, err)
		}
		t.whole += int64(len(line))
		t.open = !ended
	}

	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return t, fmt.Errorf("its line %d is longer than a record's limit of %d MiB", number, maxRecord>>20)
	}
	return t, lines.Err()
}

// withNewline splits as bufio.ScanLines does, but keeps every byte.
func withNewline(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, _, err = bufio.ScanLines(data, atEOF)
	if advance == 0 {
		return 0, nil, err
	}
	return advance, data[:advance], err
}

// isCutOff reports whether some text can be the start of a record. It spares a file that is something else.
func isCutOff(text []byte) bool {
	start := []byte(recordStart)
	return bytes.HasPrefix(start, text) || bytes.HasPrefix(text, start) && !json.Valid(text)
}

// afterCutRecords passes over the parts of records that a full disk has left before a whole one, on the same line.
func afterCutRecords(line []byte) []byte {
	start := []byte(recordStart)
	last := bytes.LastIndex(line, start)
	if last > 0 && (bytes.HasPrefix(line, start) || bytes.HasPrefix(start, line[:last])) {
		return line[last:]
	}
	return line
}
