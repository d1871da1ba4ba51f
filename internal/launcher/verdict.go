package launcher

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"syscall"

	"tutti/internal/job"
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
	tails map[job.Proc]tail
}

type tail struct {
	text []byte
	at   int
}

func (w *lastWords) note(chunk job.Chunk) {
	end := chunk.Data[max(0, len(chunk.Data)-maxTail):]
	// Of a large chunk it is enough to know that it buries what came before.
	lines := bytes.Count(end, []byte{'\n'}) + len(chunk.Data)/maxTail
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines += lines
	if old, known := w.tails[chunk.Proc]; chunk.Stream == job.Stderr && len(end) > 0 && (known || len(w.tails) < maxTails) {
		w.tails[chunk.Proc] = tail{append(old.text[max(0, len(old.text)+len(end)-maxTail):], end...), w.lines}
	}
}

// buried returns a rank's last lines, if the user can no longer see them.
func (w *lastWords) buried(proc job.Proc) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.tails[proc]
	if len(t.text) == 0 || w.lines-t.at < buriedUnder {
		return nil
	}
	lines := strings.Split(strings.TrimRight(string(t.text), "\n"), "\n")
	if len(t.text) == maxTail && len(lines) > 1 {
		lines = lines[1:] // its start is lost
	}
	return lines[max(0, len(lines)-tailLines):]
}

func (l *launcher) giveVerdict() {
	if l.command.ShowExits && !l.exitsShown {
		l.exitsShown = true
		l.showExits()
	}
	result := l.core.Result()
	l.explainBySlurm(result.Failure)
	lines := result.Lines()
	if l.verdictGiven || len(lines) == 0 || result.Failure.Cause == job.CauseNoJoin || l.examination != nil {
		return
	}
	l.verdictGiven = true
	l.console.say(lines...)
	culprit := result.Failure.Proc
	if culprit != nil {
		l.showDetails(*culprit)
	}
	// The cure comes last, where the eye lands.
	if cure := l.symptoms.diagnosis(); cure != nil && (culprit != nil || result.Failure.Cause == job.CauseTimeLimit) {
		l.console.say(cure...)
	}
}

func (l *launcher) showDetails(culprit job.Proc) {
	details := l.followers(culprit)
	if words := l.lastWords.buried(culprit); len(words) > 0 {
		details += fmt.Sprintf("  the last stderr of %v:\n", culprit)
		for _, line := range words {
			details += "  | " + job.Show(strings.TrimRight(strings.ReplaceAll(line, "\t", " "), "\r")+" ") + "\n"
		}
	}
	if details != "" {
		l.console.show(strings.ReplaceAll(details, " \n", "\n"))
	}
}

// followers folds the other ranks that failed by themselves, and not of the signals that stopped the job.
func (l *launcher) followers(culprit job.Proc) string {
	const maxKinds = 3
	var groups job.Groups
	for r := range l.core.Ranks() {
		if r.Proc != culprit && r.Exited && (r.Status != 0 || r.Signal != 0) && r.Signal != syscall.SIGTERM && r.Signal != syscall.SIGKILL {
			groups.Add(r.End(), r.Proc)
		}
	}
	lines := groups.Lines()
	for i := range lines {
		lines[i] = "also " + lines[i]
	}
	if len(lines) > maxKinds {
		lines = append(lines[:maxKinds], "and others, which --report lists")
	}
	return indent(lines)
}
