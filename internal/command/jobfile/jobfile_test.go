package jobfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tutti/internal/cli"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/pool/queue"
)

// onePlace is a pool that runs one job at a time, in order. A job prints its line, and fails if that starts with f.
type onePlace struct {
	// last is closed when the latest job has ended.
	last        chan struct{}
	queued      atomic.Int64
	mostQueued  int64
	out, screen strings.Builder
}

type inLine struct {
	pool       *onePlace
	line       string
	turn, done chan struct{}
}

func (p *onePlace) submit(_ context.Context, line string) (Launch, error) {
	if line == "refused" {
		return nil, job.Errorf("it can never fit")
	}
	p.mostQueued = max(p.mostQueued, p.queued.Add(1))
	q := inLine{p, line, p.last, make(chan struct{})}
	p.last = q.done
	return q, nil
}

func (q inLine) Await(ctx context.Context) error {
	select {
	case <-q.turn:
		q.pool.queued.Add(-1)
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (q inLine) Run(stdout, _ io.Writer, _ <-chan launcher.Signal) (*job.Failure, []string) {
	_, _ = io.WriteString(stdout, q.line)
	if q.line[0] == 'f' {
		return job.Errorf("it failed"), nil
	}
	return nil, nil
}

func (inLine) Report(failure *job.Failure) *job.Failure { return failure }

func (q inLine) Leave() { close(q.done) }

func sweepOf(lines string, options Options) (Tally, *onePlace) {
	p := &onePlace{last: make(chan struct{})}
	close(p.last)
	for line := range cli.Lines(strings.ReplaceAll(lines, " ", "\n")) {
		options.Lines = append(options.Lines, Line{Line: line})
	}
	options.Exhausted = func() *job.Failure { return nil }
	options.ReportRefusal = func(string, *job.Failure) {}
	options.Submit, options.MaxRunning = p.submit, cmp.Or(options.MaxRunning, 1000)
	options.Log = cmp.Or(options.Log, &Log{history: newHistory("/work")})
	ordinary := &Screen{Stdout: &p.out, Stderr: &p.screen, Width: func() int { return 80 }}
	options.Screen = cmp.Or(options.Screen, ordinary)
	return Run(options), p
}

func TestEachEarlierSuccessStandsForOneLine(t *testing.T) {
	log := &Log{history: newHistory("/work")}
	log.remember("a", circumstances{})
	log.remember("a", circumstances{dir: "/work"})
	log.remember("b", circumstances{dir: "/other"})
	log.remember("gone", circumstances{})
	tally, p := sweepOf("a b a a", Options{Log: log})
	if p.out.String() != "b\na\n" || tally.Summary("jobs")[0] != "4 of 4 jobs succeeded (2 in an earlier run)" {
		t.Errorf("got %q and %q", p.out.String(), tally.Summary("jobs"))
	}
}

// reader is a stream that has a function take each write.
type reader func(text string) error

func (r reader) Write(data []byte) (int, error) { return len(data), r(string(data)) }

func TestATerminalShowsTheProgress(t *testing.T) {
	shown := make(chan struct{})
	show := sync.OnceFunc(func() { close(shown) })
	screen := &Screen{Width: func() int { return 80 }}
	screen.Stderr = reader(func(text string) error {
		if strings.Contains(text, "0 of 2 done, 1 running, 0 failed") {
			show()
		}
		return nil
	})
	screen.Stdout = reader(func(string) error {
		select {
		case <-shown:
			return nil
		case <-time.After(20 * time.Second):
			return errors.New("no progress was shown while the first job ran")
		}
	})

	tally, _ := sweepOf("a b", Options{Screen: screen})
	if tally.Status() != 0 {
		t.Errorf("got %q, want two successes", tally.Summary("jobs"))
	}
}

func TestALastLineThatIsLostFailsItsJobAndStopsTheSweep(t *testing.T) {
	for err, want := range map[error]int{syscall.ENOSPC: 125, syscall.EPIPE: 141} {
		screen := &Screen{Stdout: reader(func(string) error { return err }), Stderr: io.Discard}
		screen.Width = func() int { return 0 }

		tally, _ := sweepOf("a b c", Options{Screen: screen, Retries: 1})
		if tally.Failed != 1 || tally.Left() != 2 || tally.named[0].Failure.Status != want {
			t.Errorf("%v: got %q, want one failure with status %d", err, tally.Summary("jobs"), want)
		}
	}
}

func TestATerminalThatHasStoppedHoldsUpNoJobAndNoSignal(t *testing.T) {
	signals, written := make(chan launcher.Signal, 1), 0
	screen := &Screen{Width: func() int { return 80 }}
	screen.Stderr = reader(func(string) error {
		<-t.Context().Done()
		return nil
	})
	screen.Stdout = reader(func(string) error {
		written++
		if written == 3 {
			signals <- launcher.Plain(syscall.SIGTERM)
		}
		return nil
	})

	tally, _ := sweepOf("a b c", Options{Screen: screen, Signals: signals})
	if tally.Succeeded != 3 || tally.Status() != 143 {
		t.Errorf("got %q and status %d, want three successes and 143", tally.Summary("jobs"), tally.Status())
	}
}

func TestOnlyAJobThatRanIsRetried(t *testing.T) {
	tally, p := sweepOf("f refused a", Options{Retries: 2})
	want := []string{"1 of 3 jobs succeeded, 2 failed", "jobs:1: f: it failed", "jobs:2: refused: it can never fit"}
	if p.out.String() != "f\na\nf\nf\n" || !slices.Equal(tally.Summary("jobs"), want) {
		t.Errorf("got %q and %q", p.out.String(), tally.Summary("jobs"))
	}
}

func TestTooManyFailuresLeaveTheRest(t *testing.T) {
	tally, _ := sweepOf("f a f a a", Options{MaxFailures: 2, MaxRunning: 1})
	if got := tally.Summary("jobs")[0]; got != "1 of 5 jobs succeeded, 2 failed, 2 left to run" {
		t.Errorf("got %s", got)
	}
}

func TestALongFileIsQueuedAWindowAtATime(t *testing.T) {
	tally, p := sweepOf(strings.Repeat("a f ", 1000), Options{})
	summary := tally.Summary("jobs")
	if p.mostQueued > queue.Window || tally.Succeeded != 1000 || summary[len(summary)-1] != "and 990 more" {
		t.Errorf("%d waited at once, and the summary is %q", p.mostQueued, summary)
	}
}

func TestJobsLinesDoNotRunIntoEachOther(t *testing.T) {
	var out strings.Builder
	screen := &Screen{Stdout: &out, Stderr: &out, Together: true, Width: func() int { return 5 }}
	one, other := screen.writers()
	_, _ = fmt.Fprint(one, "a")
	_, _ = fmt.Fprint(other, "b\nc")
	screen.progress("1 of 2")
	_, _ = fmt.Fprint(one, "a\n")
	_ = other.finish()

	const wipe = "\r\x1b[K"
	if want := "b\n" + wipe + "1 of" + wipe + "aa\n1 of" + wipe + "c\n1 of"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
