package showcmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf16"

	"tutti/internal/command/poollog"
)

// entry is a line's last record, with what only the whole log can tell.
type entry struct {
	*poollog.Record
	Outcome  poollog.Outcome `json:"outcome"`
	Attempts int             `json:"attempts"`

	// These hide the record's own, so that what the first release did not record is not printed as 0.
	Seconds     float64  `json:"seconds"`
	Ranks       *int     `json:"ranks,omitempty"`
	Cores       *int     `json:"cores,omitempty"`
	CoreSeconds *float64 `json:"core_seconds,omitempty"`
	CPUSeconds  *float64 `json:"cpu_seconds,omitempty"`
	MaxRSS      *int64   `json:"max_rss,omitempty"`
}

func entryOf(l *line) entry {
	e := entry{Record: l.Record, Outcome: l.Outcome(), Attempts: l.attempts, Seconds: secondsOf(l.Record)}
	if !l.Run.IsZero() {
		e.Ranks, e.Cores, e.MaxRSS = &l.Ranks, &l.Cores, &l.MaxRSS
		e.CoreSeconds, e.CPUSeconds = &l.CoreSeconds, &l.CPUSeconds
	}
	return e
}

// writeJSON prints one object, with a line for each job.
func writeJSON(out screen, lines []*line) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)

	_, _ = out.WriteString(`{"jobs":[`)
	for i, l := range lines {
		text.Reset()
		err := encoder.Encode(entryOf(l))
		if err != nil {
			return err
		}

		if i > 0 {
			_ = out.WriteByte(',')
		}
		_ = out.WriteByte('\n')
		_, _ = out.Write(escapeUnprintable(bytes.TrimSpace(text.Bytes())))
	}
	_, _ = out.WriteString("]}\n")
	return nil
}

// escapeUnprintable is needed since JSON escapes only the first 32 of the characters that a terminal obeys.
func escapeUnprintable(text []byte) []byte {
	isUnprintable := func(r rune) bool { return r > '~' && !unicode.IsPrint(r) }
	if !bytes.ContainsFunc(text, isUnprintable) {
		return text
	}

	var escaped []byte
	for _, r := range string(text) {
		if !isUnprintable(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, half := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, half)
		}
	}
	return escaped
}
