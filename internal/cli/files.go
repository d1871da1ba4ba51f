package cli

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"regexp"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
	"tutti/internal/sys/textfile"
)

func readMachine(value string) (job.Machine, error) {
	if _, err := os.Stat(value); err == nil || strings.Contains(value, "/") || strings.HasSuffix(strings.ToLower(value), ".xml") {
		text, err := textfile.Read(value)
		if text = strings.TrimSpace(text); err == nil && text == "" {
			err = job.Errorf("%s is empty", wording.Show(value))
		}
		return job.Machine{XML: []byte(text + "\n")}, err
	}
	if strings.TrimSpace(value) == "" {
		return job.Machine{}, errors.New("the description is empty")
	}
	// hwloc would build whatever is described, in however much memory that takes.
	cpus := 1.0
	for level := range strings.FieldsSeq(regexp.MustCompile(`\([^)]*\)|\[[^\]]*\]`).ReplaceAllString(value, " ")) {
		if arity, err := strconv.ParseUint(level[strings.LastIndex(level, ":")+1:], 0, 64); err == nil {
			cpus *= float64(arity)
		}
	}
	if cpus > topo.MaxCPU {
		return job.Machine{}, job.Errorf("%q has more than the limit of %d CPUs", value, topo.MaxCPU)
	}
	return job.Machine{Synthetic: value}, nil
}

// maxWords leaves 16 for each of the most programs that a launch may have.
const maxWords = 16 * maxPrograms

// readArguments reads a file of them. It counts the words first, since each takes many times its size to keep.
func readArguments(path string) (string, error) {
	text, err := textfile.Read(path)
	words := 0
	for range strings.FieldsSeq(text) {
		words++
		if words > maxWords {
			return "", job.Errorf("%s has more words than the limit of %d", wording.Show(path), maxWords)
		}
	}
	return text, err
}

// configFile reads one section from each line.
func (p *parser) configFile(path string) error {
	if p.inFile {
		return errors.New("one such file cannot name another")
	}
	text, err := readArguments(path)
	if err != nil {
		return err
	}
	args, defaults := p.rest, p.defaults
	// What the command line has said so far holds for every line.
	p.inFile, p.defaults = true, p.app
	defer func() {
		p.rest, p.defaults, p.app = args, defaults, defaults
		p.inFile, p.fileRead = false, wording.Show(path)
	}()
	for line := range Lines(text) {
		p.rest, err = splitWords(line.Text)
		if err == nil {
			err = p.readSections()
		}
		if err != nil {
			return within(fmt.Sprintf("%s:%d", wording.Show(path), line.Number), err)
		}
	}
	return nil
}

// Line is one of a file of arguments.
type Line struct {
	Number int
	Text   string
}

// Lines leaves out blank lines and comments. A backslash at the end of a line continues it, unless it is escaped or
// in a comment.
func Lines(text string) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		var line Line
		var continued strings.Builder
		var openQuote string
		number := 0
		for part := range strings.Lines(text) {
			number++
			isLast := !strings.HasSuffix(part, "\n")
			part = strings.TrimSpace(part)
			if continued.Len() == 0 {
				line.Number = number
				if part == "" || part[0] == '#' {
					continue
				}
			}

			var end textEnd
			if strings.HasSuffix(part, `\`) && !isLast {
				_, _, end = scan(openQuote + part)
			}
			openQuote = ""
			if end.backslash {
				openQuote = end.quote
				continued.WriteString(part[:len(part)-1] + " ")
				continue
			}

			line.Text = continued.String() + part
			continued.Reset()
			if !yield(line) {
				return
			}
		}

		if continued.Len() > 0 {
			yield(Line{line.Number, continued.String()})
		}
	}
}
