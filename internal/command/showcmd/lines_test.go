package showcmd

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/command/poollog"
	"tutti/internal/job"
)

// pool writes the records of runs that follow each other.
type pool struct {
	records  []*poollog.Record
	now, run time.Time
	dir      string
	// first makes records as the first release did.
	first    bool
	attempts map[int]int
}

func (p *pool) begin() {
	if p.now.IsZero() {
		p.now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	}
	p.now = p.now.Add(time.Hour)
	p.run, p.attempts = p.now, map[int]int{}
}

// try adds an attempt of one second. Each first attempt is queued when the run begins.
func (p *pool) try(number int, text string, status int) *poollog.Record {
	p.attempts[number]++
	r := &poollog.Record{
		Version: 1, Text: &text, Line: number, Attempt: p.attempts[number], Status: &status, Hosts: []string{"n1"},
		Queued: p.run, Started: p.now, Ended: p.now.Add(time.Second),
	}
	if r.Attempt > 1 {
		r.Queued = p.now.Add(time.Millisecond)
	}
	if status != 0 {
		r.Cause = &poollog.Cause{Kind: job.CauseExit, Message: fmt.Sprint("rank 0 exited with status ", status)}
	}
	if !p.first {
		r.Run, r.Dir, r.PoolCores, r.Ranks, r.Cores = p.run, p.dir, 4, 2, 2
		r.Seconds, r.CoreSeconds, r.CPUSeconds, r.MaxRSS = 1, 2, 1.5, 20<<20
	}

	p.now = r.Ended
	p.records = append(p.records, r)
	return r
}

// play takes runs that are parted by |, of attempts such as 3a- for a failure of the text a on line 3.
func (p *pool) play(history string) {
	for run := range strings.SplitSeq(history, "|") {
		p.begin()
		for attempt := range strings.FieldsSeq(run) {
			p.try(int(attempt[0]-'0'), attempt[1:2], strings.Count(attempt, "-"))
		}
	}
}

// shown gives each line as play takes it, and then its attempts.
func (p *pool) shown() string {
	var words []string
	for _, l := range newStudy(p.records).lines {
		words = append(words, fmt.Sprintf("%d%s%c%d", l.Line, *l.Text, "+-"[*l.Status], l.attempts))
	}
	return strings.Join(words, " ")
}

func TestLinesAreFollowedThroughEdits(t *testing.T) {
	for _, c := range []struct{ name, history, want string }{
		{"a retry", "1a- 2b+ 1a- 1a+", "1a+3 2b+1"},
		{"a resume", "1a- 2b+ | 1a+", "1a+2 2b+1"},
		{"a line that has moved", "1a- 2b+ | 3a- | 4a+", "2b+1 4a+3"},
		{"another text at the same number", "1a- | 1b+", "1a-1 1b+1"},
		{"two lines that have changed places", "1a- 2b- | 1b+ 2a-", "1b+2 2a-2"},
		{"a success beside a failure of its text", "1a- 2a+", "1a-1 2a+1"},
		{"the same after the failure's retries", "1a- 1a- 2a+", "1a-2 2a+1"},
		{"the pool runs the later of two equal lines", "1a- 2a+ | 2a+", "2a+1 2a+2"},
		{"one of two equal lines is cured", "1a- 2a- | 3a+ 4a-", "3a+2 4a-2"},
		{"a copy that is added", "1a+ | 2a-", "1a+1 2a-1"},
		{"a line that has stayed chooses first", "1a- 1a- | 2a+ 1a-", "1a-3 2a+1"},
	} {
		for _, first := range []bool{false, true} {
			p := pool{first: first, dir: "/study"}
			p.play(c.history)
			if got := p.shown(); got != c.want {
				t.Errorf("%s, of the first release %v: got %s, want %s", c.name, first, got, c.want)
			}
		}
	}
}

func TestOtherWorkWithTheSameTextHidesNoFailure(t *testing.T) {
	p := pool{dir: "/a"}
	p.play("1a-")
	p.dir = "/b"
	p.play("1a- | 1a+")
	p.records[2].Variables = map[string]string{"CASE": "hash"}
	if got := p.shown(); got != "1a-1 1a-1 1a+1" {
		t.Errorf("got %s", got)
	}
}

func TestAFailureOfTheFirstReleaseIsCuredInAnyDirectory(t *testing.T) {
	p := pool{first: true, dir: "/a"}
	p.play("1a-")
	p.first = false
	p.play("2a+")
	if got := p.shown(); got != "2a+2" {
		t.Errorf("got %s", got)
	}
}

// The file gains lines anywhere between runs, and each run skips the first lines of a text that have succeeded.
func TestTheLinesShownAreThoseOfTheFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := pool{first: rapid.Bool().Draw(t, "first")}
		var file []string
		successes := map[string]int{}
		for range rapid.IntRange(1, 5).Draw(t, "runs") {
			for _, text := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 0, 3).Draw(t, "added") {
				file = slices.Insert(file, rapid.IntRange(0, len(file)).Draw(t, "at"), text)
			}

			p.begin()
			var due []int
			seen := map[string]int{}
			for i, text := range file {
				seen[text]++
				if seen[text] > successes[text] {
					due = append(due, i)
				}
			}
			for _, i := range rapid.Permutation(due).Draw(t, "order") {
				for range rapid.IntRange(1, 2).Draw(t, "attempts") {
					if *p.try(i+1, file[i], rapid.IntRange(0, 1).Draw(t, "status")).Status == 0 {
						successes[file[i]]++
						break
					}
				}
			}
		}

		s, attempts := newStudy(p.records), 0
		for _, l := range s.lines {
			attempts += l.attempts
		}
		succeeded := successes["a"] + successes["b"]
		if len(s.lines) != len(file) || s.counts[poollog.Succeeded] != succeeded || attempts != len(p.records) {
			t.Fatalf("of %v, %d have succeeded in %d attempts, but got %s", file, succeeded, len(p.records), p.shown())
		}
	})
}
