package jobfile

import (
	"bytes"
	"context"
	"sync"

	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
)

// maxTranscript bounds what is kept of tutti's own words on one attempt. The latest are kept, which hold the verdict.
const maxTranscript = 1 << 20

// transcript takes what tutti says of one attempt. It shows that at once, and keeps it for the attempt's folder.
type transcript struct {
	stderr *lineWriter
	// Once interrupted has ended, words are held back, since every job would say the same.
	interrupted context.Context

	// mu is for a launch that has given up on a write.
	mu sync.Mutex
	// The last held bytes of text have not been shown.
	text []byte
	held int
}

func (t *transcript) Write(data []byte) (int, error) {
	words := bytes.TrimLeft(data, "\n") // A leading newline only ends a rank's line.
	select {
	case <-t.interrupted.Done():
		t.keep(words, true)
		return len(data), nil
	default:
		t.keep(words, false)
		return len(data), t.stderr.interject(words)
	}
}

func (t *transcript) keep(data []byte, hold bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data...)
	t.text = t.text[max(len(t.text)-maxTranscript, 0):]
	if hold {
		t.held = min(t.held+len(data), len(t.text))
	}
}

// release has the words that were held back written with the stream's last line.
func (t *transcript) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stderr.postpone(t.text[len(t.text)-t.held:])
	t.held = 0
}

// verdict adds a failure of which the job's launcher has said nothing: one that came after its end, or that of a
// script's launch. Those words are held, for release to show.
func (t *transcript) verdict(subject string, failure *job.Failure) []byte {
	if !bytes.Contains(t.kept(), []byte(failure.Message)) {
		t.keep([]byte(verdict.About(subject, verdict.Format(0, failure.Lines()...))), true)
	}
	return t.kept()
}

func (t *transcript) kept() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return bytes.Clone(t.text)
}
