package jobfile

import (
	"cmp"
	"iter"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"tutti/internal/cli"
	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/wording"
	"tutti/internal/sys/trust"
	"tutti/internal/tree/link"
	"tutti/internal/tree/output"
)

// These stand in a file's name for what is known only when its job runs. No path has a NUL.
const (
	anyRank = "\x00r"
	anyHost = "\x00h"
	anyPID  = "\x00P"
)

// Outputs finds, before any job runs, two lines of which one would overwrite the other's output or report.
type Outputs struct {
	// dir is where relative paths start.
	dir string
	// all is in the order of the lines, and byName has each under every name by which it may be met.
	all    []target
	byName map[string][]target
}

// target is a file, or the files of a job's ranks.
type target struct {
	name  string
	ranks int
	// line is 0 for a file of the pool's own, which role then describes.
	line int
	role string
	// yields means that its launch takes the next free folder. It overwrites nothing, but may be overwritten.
	yields bool
}

// NewOutputs returns an empty set.
func NewOutputs(dir string) *Outputs { return &Outputs{dir: dir, byName: map[string][]target{}} }

// Reserve keeps all lines away from a file of the pool's own.
func (o *Outputs) Reserve(path, role string) { o.add(target{name: path, ranks: 1, role: role}, "") }

// Add notes the files that a line writes.
func (o *Outputs) Add(line int, parsed cli.Job) {
	command := parsed.Command
	o.add(target{name: command.Report, ranks: 1, line: line}, "")
	for _, path := range parsed.Redirected {
		o.add(target{name: path, ranks: 1, line: line}, "")
	}

	onlyHost := ""
	if len(command.Hosts) == 1 {
		onlyHost = strings.ToLower(command.Hosts[0].Name)
	}
	folder := strings.ReplaceAll(command.Output.Folder, "%", "%%")
	for stream, pattern := range command.Output.Files {
		if pattern == "" {
			continue
		}
		name := nameOf(pattern, job.Stream(stream))
		if !strings.Contains(name, anyPID) {
			yields := command.Output.Folder != "" && strings.HasPrefix(pattern, folder+"/%j/")
			o.add(target{name: name, ranks: mostRanks(command), line: line, yields: yields}, onlyHost)
		}
	}
}

func nameOf(pattern string, stream job.Stream) string {
	placeholders := strings.NewReplacer("%%", "%%", "%r", anyRank, "%P", anyPID)
	chunk := link.Chunk{Proc: job.Proc{Job: job.First}, Stream: stream}
	return output.Expand(placeholders.Replace(pattern), chunk, anyHost, time.Time{})
}

func mostRanks(command job.Command) (ranks int) {
	for _, need := range place.DemandOf(command.Spec, command.Hosts).Needs {
		ranks += cmp.Or(need.Ranks, job.MaxRanks)
	}
	return ranks
}

func (o *Outputs) add(t target, onlyHost string) {
	if t.name == "" {
		return
	}
	if !filepath.IsAbs(t.name) {
		t.name = o.dir + "/" + t.name
	}
	destination, err := trust.Resolve(t.name)
	if err == nil && (destination.Descriptor || !destination.Mode.IsRegular()) { // all can write to /dev/null
		return
	}

	if err == nil {
		t.name = destination.Path
	} else {
		t.name = withoutLinks(t.name)
	}
	if t.yields {
		o.all = append(o.all, t)
		return
	}

	o.byName[t.name] = append(o.byName[t.name], t)
	if onlyHost != "" && strings.Contains(t.name, anyHost) {
		t.name = strings.ReplaceAll(t.name, anyHost, onlyHost)
		o.byName[t.name] = append(o.byName[t.name], t)
	}
	o.all = append(o.all, t)
}

// withoutLinks follows those in the folders of an absolute path, as far as these exist.
func withoutLinks(path string) string {
	folder, name := filepath.Split(strings.TrimRight(path, "/"))
	if folder == "" {
		return path
	}
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil {
		resolved = withoutLinks(folder)
	}
	return filepath.Join(resolved, name)
}

// Clash returns the number of a line that would write another's file and the reason, or else 0 and nil.
//
// Every job has a rank 0, and where two series of names meet, the first of one is nearly always in the other.
func (o *Outputs) Clash() (line int, err error) {
	for _, t := range o.all {
		first := strings.ReplaceAll(t.name, anyRank, "0")
		other, found := o.otherWriter(t, first)
		if !found {
			continue
		}

		shown := wording.Show(strings.ReplaceAll(first, anyHost, "%h"))
		if t.line > other.line {
			t, other = other, t
		}
		failure := job.Errorf("line %d writes %s too", t.line, shown)
		if t.line == 0 {
			failure = job.Errorf("%s is %s", shown, t.role)
		}
		return other.line, failure.Advise("give each line's output and report names of their own")
	}
	return 0, nil
}

func (o *Outputs) otherWriter(t target, file string) (target, bool) {
	for name, rank := range namesOf(file, t.name) {
		for _, other := range o.byName[name] {
			if other.line != t.line && rank < other.ranks {
				return other, true
			}
		}
	}
	return target{}, false
}

// namesOf yields the names that stand for a file, each with the rank that would write it. own is one of them.
func namesOf(file, own string) iter.Seq2[string, int] {
	mostDigits := len(strconv.Itoa(job.MaxRanks))
	return func(yield func(string, int) bool) {
		if !yield(own, 0) || !yield(file, 0) {
			return
		}
		for start := range len(file) {
			for end := start + 1; end <= min(start+mostDigits, len(file)) && isRank(file[start:end]); end++ {
				rank, _ := strconv.Atoi(file[start:end])
				if !yield(file[:start]+anyRank+file[end:], rank) {
					return
				}
			}
		}
	}
}

// isRank reports whether some text is a number as %r writes it.
func isRank(text string) bool {
	return text == "0" || text[0] != '0' && strings.Trim(text, "0123456789") == ""
}
