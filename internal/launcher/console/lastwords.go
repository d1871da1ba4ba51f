package console

import (
	"bytes"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

const (
	// A rank's last words are buried once this many other lines have followed them.
	buriedUnder = 10
	// The bounds of what is kept: bytes for each rank, and ranks.
	maxTail, maxTails = 512, 1 << 16
	tailLines         = 5
)

// lastWords keeps the end of each rank's stderr.
type lastWords struct {
	mu    sync.Mutex
	lines int // of all output so far
	tails map[job.ID]map[int]tail
	count int
}

type tail struct {
	text []byte
	at   int
}

func (w *lastWords) note(chunk link.Chunk) {
	end := chunk.Data[max(0, len(chunk.Data)-maxTail):]
	// Of a large chunk it is enough to know that it buries what came before.
	lines := bytes.Count(end, []byte{'\n'}) + len(chunk.Data)/maxTail

	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines += lines
	old, known := w.tails[chunk.Proc.Job][chunk.Proc.Rank]
	if chunk.Stream != job.Stderr || len(end) == 0 || !known && w.count >= maxTails {
		return
	}

	if w.tails[chunk.Proc.Job] == nil {
		w.tails[chunk.Proc.Job] = map[int]tail{}
	}
	if !known {
		w.count++
	}
	kept := old.text[max(0, len(old.text)+len(end)-maxTail):]
	w.tails[chunk.Proc.Job][chunk.Proc.Rank] = tail{append(kept, end...), w.lines}
}

// buried takes those that were never shown to be so at once.
func (w *lastWords) buried(proc job.Proc, hidden bool) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tails[proc.Job][proc.Rank]
	if len(t.text) == 0 || !hidden && w.lines-t.at < buriedUnder {
		return nil
	}

	lines := strings.Split(strings.TrimRight(string(t.text), "\n"), "\n")
	if len(t.text) == maxTail && len(lines) > 1 {
		lines = lines[1:] // its start is lost
	}
	return lines[max(0, len(lines)-tailLines):]
}

func (w *lastWords) forget(id job.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count -= len(w.tails[id])
	delete(w.tails, id)
}
