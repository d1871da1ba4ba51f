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
	"tutti/internal/job/wording"
)

// circumstances are what, beside its text, decides the work that a line does. The zero value stands for any.
type circumstances struct {
	dir string
	// variables holds a hash of each value, by name.
	variables map[string]string
}

// work is a line's text in some circumstances.
type work struct{ text, dir, variables string }

func (c circumstances) work(text string) work {
	if len(c.variables) == 0 {
		return work{text: text, dir: c.dir}
	}
	return work{text, c.dir, fmt.Sprint(c.variables)} // fmt sorts the keys
}

// history is the successes of earlier runs, and decides which lines of this run they stand for.
type history struct {
	// dir is where this run is, with no links.
	dir       string
	succeeded map[work]int
	// latest holds the circumstances of each text's last success, if its record names any.
	latest map[string]circumstances
	// hashes has those of this run, by NAME=VALUE.
	hashes map[string]string

	// moved and changed count the lines that run again because of their directory, and of their variables.
	moved, changed int
	formerDir      string
	changedNames   map[string]bool
}

func newHistory(dir string) *history {
	return &history{
		dir: dir, succeeded: map[work]int{}, latest: map[string]circumstances{}, hashes: map[string]string{},
		changedNames: map[string]bool{},
	}
}

func (h *history) read(r poollog.Record) {
	if *r.Status == 0 {
		h.remember(*r.Text, circumstances{r.Dir, r.Variables})
	}
}

func (h *history) remember(text string, then circumstances) {
	h.succeeded[then.work(text)]++
	if then.dir != "" {
		h.latest[text] = then
	}
}

func (h *history) circumstancesOf(line Line) circumstances {
	now := circumstances{dir: h.dir, variables: map[string]string{}}
	for _, entry := range line.variables {
		name, value, _ := strings.Cut(entry, "=")
		if h.hashes[entry] == "" {
			h.hashes[entry] = hashOf(value, h.dir+"\x00"+name)
		}
		now.variables[name] = h.hashes[entry]
	}
	return now
}

// hashOf is slow and salted, since a value may be a password and a log may be shown to others.
func hashOf(value, salt string) string {
	const rounds, size = 100_000, 16
	hash, _ := pbkdf2.Key(sha256.New, value, []byte("a pool's log\x00"+salt), rounds, size) // only a size can be wrong
	return hex.EncodeToString(hash)
}

// claim reports whether an earlier success stands for a line. Each stands for one.
func (h *history) claim(line Line) bool {
	if len(h.succeeded) == 0 {
		return false
	}

	now := h.circumstancesOf(line)
	for _, done := range []work{now.work(line.Text), {text: line.Text}} {
		if h.succeeded[done] > 0 {
			h.succeeded[done]--
			return true
		}
	}
	h.noteChange(line.Text, now)
	return false
}

func (h *history) noteChange(text string, now circumstances) {
	then, known := h.latest[text]
	switch {
	case !known:
	case then.dir != now.dir:
		h.moved++
		h.formerDir = then.dir
	case !maps.Equal(then.variables, now.variables):
		h.changed++
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(then.variables)), maps.Keys(now.variables)) {
			if then.variables[name] != now.variables[name] {
				h.changedNames[name] = true
			}
		}
	}
}

// warnings say why lines that have succeeded were not claimed.
func (h *history) warnings() (lines []string) {
	const form = "warning: %s will run again, having succeeded %s: %s"
	if h.moved > 0 {
		dir := wording.Show(h.formerDir)
		lines = append(lines, fmt.Sprintf(form, wording.Count(h.moved, "line"), "in another directory", dir))
	}
	if h.changed > 0 {
		names := wording.Show(strings.Join(slices.Sorted(maps.Keys(h.changedNames)), ", "))
		lines = append(lines, fmt.Sprintf(form, wording.Count(h.changed, "line"), "before variables changed", names))
	}
	return lines
}
