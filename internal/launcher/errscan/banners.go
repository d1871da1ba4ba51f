package errscan

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/job"
)

const (
	// rule is the line above and below each banner.
	rule = "--------------------------------------------------------------------------\n"
	// The bounds of what is remembered: banners, and the bytes of one.
	maxBanners, maxBanner = 256, 8 << 10
)

// forms is how Open MPI's messages look.
type forms struct {
	// genuine tells them from a program's own text between such rules, which must never be lost.
	genuine *regexp.Regexp
	// personal is what differs between ranks that print the same message.
	personal *regexp.Regexp
	// fatal is the block of the error handler, which has no rules.
	fatal *regexp.Regexp
	// subject is the field that most likely says what a message is about.
	sentence, subject *regexp.Regexp
}

func newForms() *forms {
	const (
		field = `^ *(Local host|Local node|Host|Hostname|Node|Local PID|PID|Proc|Process|Local rank|Rank):.*$`
		stars = `(?:\[[^\] ]+\] )?\*\*\* `
		block = stars + `An error occurred in .*\n(?:` + stars + `.*\n)*?` + stars + `   and .*\n`
	)
	return &forms{
		genuine:  regexp.MustCompile(`Open MPI|\bMPI_(INIT|ABORT|ERR)|Local host:|\b(btl|mca|mtl|pml)_[a-z]`),
		personal: regexp.MustCompile(`(?m)` + field + `|^\[[^\] ]+:\d+\] |process \[\d+,\d+\]| on rank \d+`),
		fatal:    regexp.MustCompile(`(?m)^` + block + `(?:\[[^\] ]+\] Local abort .*\n)?`),
		sentence: regexp.MustCompile(`(?s)^.*?[.;](\s|$)`),
		subject:  regexp.MustCompile(`(?m)^ *((Component|Value): +.*)$`),
	}
}

// banners is the messages that Open MPI's ranks leave to their launcher to show only once.
type banners struct {
	fold bool
	// forms is nil until it is needed.
	*forms
	known map[string]*banner
	order []*banner
}

type banner struct {
	gist    string
	times   int
	printed map[job.Proc]bool
}

// Folded is a banner that was shown once, and printed Times by some ranks. Ranks are those of the first job that did.
type Folded struct {
	Said
	Times int
}

func newBanners(fold bool) banners { return banners{fold: fold, known: map[string]*banner{}} }

// read takes whole lines. It returns them without repeats, and the gist of the first banner among them.
// Open MPI writes a banner in one piece, so one that is cut in two is rare, and is left as it is.
func (b *banners) read(from job.Proc, data []byte) (shown []byte, first string) {
	ruled, starred := bytes.Contains(data, []byte(rule)), bytes.Contains(data, []byte(openMPIError))
	if b.forms == nil && (ruled || starred) {
		b.forms = newForms()
	}

	if ruled {
		data, first = b.readRuled(from, data)
	}
	if starred {
		data = b.fatal.ReplaceAllFunc(data, func(block []byte) []byte {
			_, call, _ := strings.Cut(strings.SplitN(string(block), "\n", 2)[0], "*** ")
			return b.unlessRepeated(from, block, tidy(call))
		})
	}
	return data, first
}

func (b *banners) readRuled(from job.Proc, data []byte) (shown []byte, first string) {
	for {
		before, rest, _ := bytes.Cut(data, []byte(rule))
		body, after, closed := bytes.Cut(rest, []byte(rule))
		if !closed {
			return append(shown, data...), first
		}

		whole := data[len(before) : len(data)-len(after)]
		ownLine := len(before) == 0 || before[len(before)-1] == '\n'
		if ownLine && b.genuine.Match(body) {
			gist := b.gistOf(string(body))
			whole = b.unlessRepeated(from, whole, gist)
			if first == "" {
				first = gist
			}
		}
		shown, data = append(append(shown, before...), whole...), after
	}
}

func (b *banners) unlessRepeated(from job.Proc, text []byte, gist string) []byte {
	if !b.fold || len(text) > maxBanner {
		return text
	}
	key := string(b.personal.ReplaceAll(text, nil))
	seen := b.known[key]
	if seen == nil && len(b.known) == maxBanners {
		return text
	}
	if seen == nil {
		seen = &banner{gist: gist, printed: map[job.Proc]bool{}}
		b.known[key], b.order = seen, append(b.order, seen)
	}

	seen.times++
	if len(seen.printed) < maxRanks {
		seen.printed[from] = true
	}
	if seen.times > 1 {
		return nil
	}
	return text
}

// gistOf gives a banner's first sentence, and its subject.
func (f *forms) gistOf(body string) string {
	paragraph, _, _ := strings.Cut(body, "\n\n")
	gist := strings.TrimRight(f.sentence.FindString(paragraph+"."), ".; \n")
	if field := f.subject.FindStringSubmatch(body); field != nil {
		gist += " (" + field[1] + ")"
	}
	return tidy(f.personal.ReplaceAllString(gist, ""))
}

func (b *banners) folded() (all []Folded) {
	for _, seen := range b.order {
		if seen.times == 1 {
			continue
		}
		procs := slices.SortedFunc(maps.Keys(seen.printed), func(a, b job.Proc) int { return int(a.Job) - int(b.Job) })
		said := Said{Text: seen.gist, Job: procs[0].Job}
		for _, proc := range procs {
			if proc.Job == said.Job {
				said.Ranks = append(said.Ranks, proc.Rank)
			}
		}
		slices.Sort(said.Ranks)
		all = append(all, Folded{said, seen.times})
	}
	return all
}
