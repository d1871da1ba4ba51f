package jobfile

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tutti/internal/command/poollog"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

// circumstances are what, beside its text, decides the work that a line does. The zero value stands for any.
type circumstances struct {
	dir string
	// variables holds a hash of each value, by name.
	variables map[string]string
}

// task is a line's text in some circumstances.
type task struct{ text, dir, variables string }

func (c circumstances) task(text string) task {
	if len(c.variables) == 0 {
		return task{text: text, dir: c.dir}
	}
	return task{text, c.dir, fmt.Sprint(c.variables)} // fmt sorts the keys.
}

// present gives the circumstances of this run's lines.
type present struct {
	// dir is where this run is, with no links.
	dir string
	// hashes has those of its variables, by NAME=VALUE.
	hashes map[string]string
}

func (p present) of(line Line) circumstances {
	now := circumstances{dir: p.dir, variables: map[string]string{}}
	for _, entry := range line.variables {
		name, value, _ := strings.Cut(entry, "=")
		if p.hashes[entry] == "" {
			p.hashes[entry] = hashOf(value, p.dir+"\x00"+name)
		}
		now.variables[name] = p.hashes[entry]
	}
	return now
}

// hashOf is slow and salted, since a value may be a password and a log may be shown to others.
func hashOf(value, salt string) string {
	const rounds, size = 100_000, 16
	hash, _ := pbkdf2.Key(sha256.New, value, []byte("a pool's log\x00"+salt), rounds, size) // Only a size can be wrong.
	return hex.EncodeToString(hash)
}

// success is a task that was done, and the number that its line had then.
type success struct {
	task
	line int
}

// history is the successes of earlier runs, and decides which lines of this run they stand for.
type history struct {
	// succeeded and numbered count those that stand for no line yet.
	succeeded map[task]int
	numbered  map[success]int
	// latest holds the circumstances of each text's last success, if its record names any.
	latest map[string]circumstances
}

func newHistory() *history {
	return &history{succeeded: map[task]int{}, numbered: map[success]int{}, latest: map[string]circumstances{}}
}

func (h *history) read(r poollog.Record) {
	if *r.Status != 0 {
		return
	}

	then := circumstances{r.Dir, r.Variables}
	done := then.task(*r.Text)
	h.succeeded[done]++
	h.numbered[success{done, r.Line}]++
	if then.dir != "" {
		h.latest[*r.Text] = then
	}
}

// divide uses the history up. Each success stands for one line, and first for one that still has its number, since
// lines of one text can differ in what their jobs make of TUTTI_JOB_LINE.
func (h *history) divide(lines []Line, now present) (work Work) {
	if len(h.succeeded) == 0 {
		return Work{Due: lines}
	}

	work.Due = slices.DeleteFunc(lines, func(line Line) bool { return h.claim(line, now, true) })
	work.Due = slices.DeleteFunc(work.Due, func(line Line) bool {
		return !strings.Contains(line.Text, leasing.LineVariable) && h.claim(line, now, false)
	})
	work.Done = len(lines) - len(work.Due)

	for _, count := range h.succeeded {
		work.unmatched += count
	}
	work.warnings = h.explain(work.Due, now)
	return work
}

func (h *history) claim(line Line, now present, sameNumber bool) bool {
	for _, done := range []task{now.of(line).task(line.Text), {text: line.Text}} {
		if h.succeeded[done] > 0 && (!sameNumber || h.numbered[success{done, line.Number}] > 0) {
			h.succeeded[done]--
			return true
		}
	}
	return false
}

// explain says why lines that have succeeded are due again.
func (h *history) explain(due []Line, now present) (warnings []string) {
	var moved, changed int
	var formerDir string
	names := map[string]bool{}
	for _, line := range due {
		then, known := h.latest[line.Text]
		switch differing := differences(then.variables, now.of(line).variables); {
		case !known:
		case then.dir != now.dir:
			moved, formerDir = moved+1, then.dir
		case len(differing) > 0:
			changed++
			maps.Copy(names, differing)
		}
	}

	const form = "warning: %s will run again, having succeeded %s: %s"
	if moved > 0 {
		count := wording.Count(moved, "line")
		warnings = append(warnings, fmt.Sprintf(form, count, "in another directory", wording.Show(formerDir)))
	}
	if changed > 0 {
		list := wording.Show(strings.Join(slices.Sorted(maps.Keys(names)), ", "))
		warnings = append(warnings, fmt.Sprintf(form, wording.Count(changed, "line"), "before variables changed", list))
	}
	return warnings
}

// differences gives the names that have another value, or only one.
func differences(then, now map[string]string) map[string]bool {
	names := map[string]bool{}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(then)), maps.Keys(now)) {
		if then[name] != now[name] {
			names[name] = true
		}
	}
	return names
}
