package sweep

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"tutti/internal/cli"
	"tutti/internal/job"
	"tutti/internal/schedule"
)

// onePlace is a pool that runs one job at a time, in order. A job prints its line, and fails if that starts with f.
type onePlace struct {
	// last is closed when the latest job has ended.
	last        chan struct{}
	queued      atomic.Int64
	mostQueued  int64
	out, screen strings.Builder
}

type queued struct {
	pool       *onePlace
	line       string
	turn, done chan struct{}
}

func (p *onePlace) submit(_ context.Context, line string) (Launch, error) {
	if line == "refused" {
		return nil, job.Errorf("it can never fit")
	}
	p.mostQueued = max(p.mostQueued, p.queued.Add(1))
	q := queued{p, line, p.last, make(chan struct{})}
	p.last = q.done
	return q, nil
}

func (q queued) Await(ctx context.Context) error {
	select {
	case <-q.turn:
		q.pool.queued.Add(-1)
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (q queued) Run(_ context.Context, stdout, _ io.Writer) (*job.Failure, []string) {
	defer close(q.done)
	_, _ = io.WriteString(stdout, q.line+"\n")
	if q.line[0] == 'f' {
		return job.Errorf("it failed"), nil
	}
	return nil, nil
}

func sweepOf(t *testing.T, lines string, options Options) (Tally, *onePlace) {
	p := &onePlace{last: make(chan struct{})}
	close(p.last)
	for line := range cli.Lines(strings.ReplaceAll(lines, " ", "\n")) {
		options.Lines = append(options.Lines, Line{Line: line})
	}
	options.Warn = func([]string) {}
	options.Submit, options.MaxRunning = p.submit, cmp.Or(options.MaxRunning, 1000)
	options.Log = cmp.Or(options.Log, &Log{history: newHistory("/work")})
	options.Screen = &Screen{Stdout: &p.out, Stderr: &p.screen, Width: func() int { return 80 }}
	return Run(t.Context(), options), p
}

func TestEachEarlierSuccessStandsForOneLine(t *testing.T) {
	log := &Log{history: newHistory("/work")}
	log.remember("a", circumstances{})
	log.remember("a", circumstances{dir: "/work"})
	log.remember("b", circumstances{dir: "/other"})
	log.remember("gone", circumstances{})
	tally, p := sweepOf(t, "a b a a", Options{Log: log})
	if p.out.String() != "b\na\n" || tally.Summary("jobs")[0] != "4 of 4 jobs succeeded (2 in an earlier run)" {
		t.Errorf("got %q and %q", p.out.String(), tally.Summary("jobs"))
	}
	if !strings.Contains(p.screen.String(), "2 of 4 done, 1 running, 0 failed") {
		t.Errorf("the terminal showed %q", p.screen.String())
	}
}

func TestOnlyAJobThatRanIsRetried(t *testing.T) {
	tally, p := sweepOf(t, "f refused a", Options{Retries: 2})
	want := []string{"1 of 3 jobs succeeded, 2 failed", "jobs:1: f: it failed", "jobs:2: refused: it can never fit"}
	if p.out.String() != "f\na\nf\nf\n" || !slices.Equal(tally.Summary("jobs"), want) {
		t.Errorf("got %q and %q", p.out.String(), tally.Summary("jobs"))
	}
}

func TestTooManyFailuresLeaveTheRest(t *testing.T) {
	tally, _ := sweepOf(t, "f a f a a", Options{MaxFailures: 2, MaxRunning: 1})
	if got := tally.Summary("jobs")[0]; got != "1 of 5 jobs succeeded, 2 failed, 2 left to run" {
		t.Errorf("got %s", got)
	}
}

func TestALongFileIsQueuedAWindowAtATime(t *testing.T) {
	tally, p := sweepOf(t, strings.Repeat("a f ", 1000), Options{})
	summary := tally.Summary("jobs")
	if p.mostQueued > schedule.Window || tally.Succeeded != 1000 || summary[len(summary)-1] != "and 990 more" {
		t.Errorf("%d waited at once, and the summary is %q", p.mostQueued, summary)
	}
}

func TestJobsLinesDoNotRunIntoEachOther(t *testing.T) {
	var out strings.Builder
	screen := &Screen{Stdout: &out, Stderr: &out, Width: func() int { return 5 }}
	one, other := screen.writers()
	_, _ = fmt.Fprint(one, "a")
	_, _ = fmt.Fprint(other, "b\nc")
	screen.progress("1 of 2")
	_, _ = fmt.Fprint(one, "a\n")
	other.finish()

	const wipe = "\r\x1b[K"
	if want := "b\n" + wipe + "1 of" + wipe + "aa\n1 of" + wipe + "c\n1 of"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
