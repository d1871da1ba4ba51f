// Package errscan reads the ranks' stderr for what the closing lines should sum up: errors of Python, Fortran and MPI
// libraries, and Open MPI's banners, whose repeats it takes out.
//
// It is a pure core.
package errscan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/framework"
	"tutti/internal/tree/link"
)

// The bounds of what is kept: ranks, and bytes of a line.
const maxRanks, maxLine = 1 << 16, 400

// Scanner keeps what it has read so far.
type Scanner struct {
	ranks map[job.ID]map[int]*story
	count int
	// chunks counts those that have been read.
	chunks  int
	banners banners
}

// story is what one rank has said.
type story struct {
	// partial is the start of a line that is not finished.
	partial   []byte
	exception exceptions
	library   libraryErrors
	// banner sums up the first that it printed.
	banner string
}

// New returns one that has read nothing. fold means that repeated banners are taken out.
func New(fold bool) *Scanner {
	return &Scanner{ranks: map[job.ID]map[int]*story{}, banners: newBanners(fold)}
}

// Read takes a chunk of stderr, and returns the data to show.
func (scanner *Scanner) Read(chunk link.Chunk) []byte {
	s := scanner.ranks[chunk.Proc.Job][chunk.Proc.Rank]
	if s == nil && scanner.count == maxRanks {
		s = &story{}
	} else if s == nil {
		s = scanner.begin(chunk.Proc)
	}

	scanner.chunks++
	for line := range bytes.Lines(chunk.Data) {
		s.partial = append(s.partial, line[:min(len(line), maxLine-len(s.partial))]...)
		if bytes.HasSuffix(line, []byte{'\n'}) {
			whole := bytes.TrimRight(s.partial, "\r\n")
			s.exception.read(whole, scanner.chunks)
			s.library.read(whole)
			s.partial = s.partial[:0]
		}
	}
	if chunk.Partial() {
		return chunk.Data
	}

	shown, first := scanner.banners.read(chunk.Proc, chunk.Data)
	s.banner = cmp.Or(s.banner, first)
	return shown
}

func (scanner *Scanner) begin(proc job.Proc) *story {
	if scanner.ranks[proc.Job] == nil {
		scanner.ranks[proc.Job] = map[int]*story{}
	}
	s := &story{}
	scanner.ranks[proc.Job][proc.Rank] = s
	scanner.count++
	return s
}

// Forget drops what is kept of a job that has ended well.
func (scanner *Scanner) Forget(id job.ID) {
	scanner.count -= len(scanner.ranks[id])
	delete(scanner.ranks, id)
}

// Said is something that some ranks of one job have printed.
type Said struct {
	Text  string
	Job   job.ID
	Ranks []int
}

// Exceptions groups the ranks by their last exception or runtime error, the largest group first. It leaves out
// those that only follow from another process's end.
func (scanner *Scanner) Exceptions() (all []Said) {
	for _, id := range slices.Sorted(maps.Keys(scanner.ranks)) {
		index := map[string]int{}
		for _, rank := range slices.Sorted(maps.Keys(scanner.ranks[id])) {
			last := scanner.ranks[id][rank].exception.last
			if last.Text == "" || last.Loss != framework.NoLoss {
				continue
			}

			if _, known := index[last.Text]; !known {
				index[last.Text] = len(all)
				all = append(all, Said{Text: last.Text, Job: id})
			}
			all[index[last.Text]].Ranks = append(all[index[last.Text]].Ranks, rank)
		}
	}
	slices.SortStableFunc(all, func(a, b Said) int { return len(b.Ranks) - len(a.Ranks) })
	return all
}

// ExceptionOf gives a rank's last.
func (scanner *Scanner) ExceptionOf(proc job.Proc) Exception {
	s := scanner.ranks[proc.Job][proc.Rank]
	if s == nil {
		return Exception{}
	}
	return s.exception.last
}

// Abort is what a rank's MPI library has said of the rank's end.
type Abort struct {
	// Error is the library's own, as in "MPI_Recv: message truncated". Cause sums up the rank's first banner.
	Error, Cause string
	// Deliberate means that the program called MPI_Abort.
	Deliberate bool
}

// AbortOf is zero if the library has said nothing.
func (scanner *Scanner) AbortOf(proc job.Proc) Abort {
	s := scanner.ranks[proc.Job][proc.Rank]
	if s == nil {
		return Abort{}
	}
	return Abort{Error: s.library.text(), Cause: s.banner, Deliberate: s.library.deliberate}
}

// Folded lists the banners of which repeats were taken out.
func (scanner *Scanner) Folded() []Folded { return scanner.banners.folded() }

// tidy makes a rank's text fit for one line.
func tidy(text string) string {
	return wording.Show(strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " "))
}
