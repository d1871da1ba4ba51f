package jobfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tutti/internal/cli"
	"tutti/internal/command/jobfile/agenda"
	"tutti/internal/command/launch"
	"tutti/internal/command/poollog"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher"
	"tutti/internal/pool/queue"
)

// onePlace is a pool that runs one job at a time, in order. A job prints its line, and fails if that starts with f. One
// that starts with w waits until it is stopped, and the line "late" finds too little time left. The line
// "crowded" is taken only when all before it have left. With o a job cannot write a file of its own, and with u its
// results.
type onePlace struct {
	// last is closed when the latest job has ended.
	last        chan struct{}
	queued      atomic.Int64
	mostQueued  int64
	maxJobs     int
	waiting     chan struct{}
	out, screen strings.Builder
}

func (*onePlace) Cores() int              { return 1 }
func (p *onePlace) MaxJobs() int          { return p.maxJobs }
func (*onePlace) Exhausted() *job.Failure { return nil }
func (*onePlace) SetAside(string)         {}

type inLine struct {
	pool       *onePlace
	line       string
	subject    string
	turn, done chan struct{}
}

func (p *onePlace) submit(_ context.Context, line string, terms launch.Terms) (Launch, error) {
	switch line {
	case "refused":
		return nil, job.Errorf("it can never fit")
	case "late":
		return nil, &job.Failure{Cause: job.CauseNoTime, Status: job.StatusTutti, Message: "too little time is left"}
	case "crowded":
		select {
		case <-p.last:
		case <-time.After(10 * time.Second):
			return nil, job.Errorf("no job has left the pool")
		}
	}

	p.mostQueued = max(p.mostQueued, p.queued.Add(1))
	q := inLine{p, line, terms.Subject, p.last, make(chan struct{})}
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

func (q inLine) Run(ctx context.Context, streams launch.Streams, signals <-chan launcher.Signal) (failure *job.Failure) {
	_, _ = io.WriteString(streams.Stdout, q.line)
	switch q.line[0] {
	case 'f':
		failure = job.Errorf("it failed")
	case 'o':
		failure = &job.Failure{Cause: job.CauseOutput, Status: job.StatusTutti, Message: "its own file is full"}
	case 'u':
		_ = streams.StdoutFile.Close()
		_, err := io.WriteString(streams.Stdout, q.line)
		failure = job.AsFailure(err)
	case 'w':
		q.pool.waiting <- struct{}{}
		select {
		case <-ctx.Done():
			failure = &job.Failure{Cause: job.CauseCancelled, Status: 143, Message: "it was cancelled"}
		case signal := <-signals:
			failure = job.Interrupted(signal.Number)
		}
	default:
		return nil
	}

	_, _ = fmt.Fprintf(streams.Messages, "tutti: %s: %s\n", q.subject, failure.Message)
	return failure
}

func (inLine) Usage() leasing.Usage { return leasing.Usage{Hosts: []string{"n1"}, Ranks: 1, Cores: 1} }

func (inLine) Report(failure *job.Failure) *job.Failure { return failure }

// Leave keeps the order also for a job that leaves before its turn.
func (q inLine) Leave() {
	go func() {
		<-q.turn
		close(q.done)
	}()
}

func linesOf(words string) (lines []Line) {
	for line := range cli.Lines(strings.ReplaceAll(words, " ", "\n")) {
		lines = append(lines, Line{Line: line})
	}
	return lines
}

func start(words string, options Options, maxJobs int) (*Sweep, *onePlace) {
	p := &onePlace{last: make(chan struct{}), maxJobs: maxJobs, waiting: make(chan struct{}, 1)}
	close(p.last)
	options.Pool, options.Submit, options.ReportRefusal = p, p.submit, func(string, *job.Failure) {}
	options.Log = cmp.Or(options.Log, newLog("/work"))
	options.Work = options.Log.Divide("jobs", linesOf(words))

	ordinary := &Screen{Stdout: &p.out, Stderr: &p.screen, Width: func() int { return 0 }}
	options.Screen = cmp.Or(options.Screen, ordinary)
	return Start(options), p
}

func sweepOf(words string, options Options) (*Tally, *onePlace) {
	s, p := start(words, options, 1000)
	return s.Wait(), p
}

// summaryOf leaves out the last line, which has times.
func summaryOf(t *Tally) string {
	text, _, _ := strings.Cut(t.Summary(0), "tutti: 1 core, ")
	return strings.ReplaceAll(text, "tutti: ", "")
}

func TestEachEarlierSuccessStandsForOneLine(t *testing.T) {
	log := newLog("/work")
	for _, r := range [][2]string{{"a", ""}, {"a", "/work"}, {"b", "/other"}, {"gone", ""}} {
		log.earlier.read(poollog.Record{Text: &r[0], Dir: r[1], Status: new(0)})
	}

	tally, p := sweepOf("a b a a", Options{Log: log})
	if p.out.String() != "b\na\n" || summaryOf(tally) != "4 of 4 jobs succeeded (2 in an earlier run)\n" {
		t.Errorf("got %q and %q", p.out.String(), summaryOf(tally))
	}
	if !strings.HasPrefix(p.screen.String(), "tutti: jobs: 2 of 4 lines done, 2 left; 2 successes in the log match no") {
		t.Errorf("it began with %q", p.screen.String())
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
		t.Errorf("got %q, want two successes", summaryOf(tally))
	}
}

func TestALastLineThatIsLostFailsItsJobAndStopsTheSweep(t *testing.T) {
	for err, want := range map[error]int{syscall.ENOSPC: 125, syscall.EPIPE: 141} {
		screen := &Screen{Stdout: reader(func(string) error { return err }), Stderr: io.Discard}
		screen.Width = func() int { return 0 }

		tally, _ := sweepOf("a b c", Options{Screen: screen, Retries: 1})
		if tally.left() != 2 || tally.failures.Groups()[0].Status != want {
			t.Errorf("%v: got %q, want one failure with status %d", err, summaryOf(tally), want)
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
	if tally.done() != 3 || tally.Status() != 143 {
		t.Errorf("got %q and status %d, want three successes and 143", summaryOf(tally), tally.Status())
	}
}

func TestOnlyAJobThatRanIsRetried(t *testing.T) {
	tally, p := sweepOf("f refused a", Options{Retries: 2})
	const want = "1 of 3 jobs succeeded, 2 failed\n2 failed with status 125 (setup): lines 1-2\n  jobs:1: f: it failed\n"
	if p.out.String() != "f\na\nf\nf\n" || summaryOf(tally) != want {
		t.Errorf("got %q and %q", p.out.String(), summaryOf(tally))
	}
}

func TestTooManyFailuresLeaveTheRest(t *testing.T) {
	s, _ := start("f a f a a", Options{MaxFailures: 2}, 1)
	if got := summaryOf(s.Wait()); !strings.HasPrefix(got, "1 of 5 jobs succeeded, 2 failed, 2 left to run\n") {
		t.Errorf("got %s", got)
	}
}

func TestALongFileIsQueuedAWindowAtATime(t *testing.T) {
	tally, p := sweepOf(strings.Repeat("a f ", 1000), Options{})
	summary := summaryOf(tally)
	if p.mostQueued > queue.Window || tally.done() != 1000 || len(summary) > 200 {
		t.Errorf("%d waited at once, and the summary is %q", p.mostQueued, summary)
	}
}

func TestJobsGoOnWhileAFullPoolKeepsTheNextLineWaiting(t *testing.T) {
	tally, p := sweepOf("a crowded b", Options{})
	if tally.Status() != 0 || p.out.String() != "a\ncrowded\nb\n" {
		t.Errorf("got %q and the output %q, want three successes in order", summaryOf(tally), p.out.String())
	}
}

// recordsOf gives each one's text and outcome.
func recordsOf(t *testing.T, path string) (records []string) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()

	_, err = poollog.Read(file, func(r poollog.Record) { records = append(records, fmt.Sprint(*r.Text, " ", r.Outcome())) })
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(records))
}

func TestALineThatFindsTooLittleTimeIsLeftForTheNextRun(t *testing.T) {
	log, path, _ := logWith(t, "")
	tally, _ := sweepOf("late a", Options{Log: log, Retries: 1})

	const want = "1 of 2 jobs succeeded, 1 left to run\njobs:1: too little time is left\n"
	if summaryOf(tally) != want || tally.Status() != 125 || !slices.Equal(recordsOf(t, path), []string{"a succeeded"}) {
		t.Errorf("got %q, status %d and the records %q", summaryOf(tally), tally.Status(), recordsOf(t, path))
	}
}

func TestAJobIsCancelledWhereverItStands(t *testing.T) {
	log, path, _ := logWith(t, "")
	s, p := start("wait queued a due b", Options{Log: log, Retries: 3}, 3)
	<-p.waiting

	state := s.State(3)
	if state.Running != 1 || state.Waiting != 4 || len(state.Jobs) != 4 || state.Jobs[3].Text != "due" {
		t.Errorf("got %+v, want one job running, and three of the four that wait", state)
	}
	if !s.Cancel(4) || s.Cancel(4) || s.Cancel(6) || s.Cancel(0) || !s.Cancel(2) || !s.Cancel(1) {
		t.Error("want just the jobs that have not ended to be found")
	}

	tally := s.Wait()
	want := []string{"a succeeded", "b succeeded", "due cancelled", "queued cancelled", "wait cancelled"}
	if got := recordsOf(t, path); !slices.Equal(got, want) || tally.Status() != 1 {
		t.Errorf("got %q and status %d, want %q and 1", got, tally.Status(), want)
	}
	if s.Cancel(5) || s.State(1).Cancelled != 3 || summaryOf(tally) != "2 of 5 jobs succeeded, 3 cancelled\n" {
		t.Errorf("after the end, got %+v and %q", s.State(1), summaryOf(tally))
	}
}

func TestAJobThatIsCancelledJustAfterItsFailureIsNotRetried(t *testing.T) {
	dir := t.TempDir()
	s, p := start("wait", Options{Results: &Results{dir: dir}, Retries: 1}, 1)
	<-p.waiting

	s.call(func() {
		s.jobs[1].offer(launcher.Plain(syscall.SIGTERM))
		for err := os.ErrNotExist; err != nil; time.Sleep(time.Millisecond) {
			_, err = os.Stat(filepath.Join(dir, "line-1.1", "verdict"))
		}
		s.cancel(1)
	})

	select {
	case <-p.waiting:
		s.Cancel(1)
		t.Error("the job has started again")
	case <-s.done:
	}
	s.Wait()
}

func TestInterruptedJobsAreCountedApartAndExplainedOnce(t *testing.T) {
	signals := make(chan launcher.Signal, 1)
	s, p := start("a wait b", Options{Signals: signals, Retries: 1}, 1000)
	<-p.waiting
	signals <- launcher.Plain(syscall.SIGINT)

	tally := s.Wait()
	const want = "1 of 3 jobs succeeded, 1 interrupted, 1 left to run\ninterrupted by SIGINT\n"
	if summaryOf(tally) != want || tally.Status() != 130 || strings.Count(p.screen.String(), "SIGINT") != 1 {
		t.Errorf("got status %d and %q", tally.Status(), p.screen.String())
	}
}

func TestNoAttemptsResultsAreOverwritten(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	for range 2 {
		results, err := OpenResults(dir)
		if err != nil {
			t.Fatal(err)
		}
		_, p := sweepOf("f a refused", Options{Results: results, Retries: 1})
		if p.out.Len() > 0 || strings.Count(p.screen.String(), "tutti: jobs:1: it failed\n") != 2 {
			t.Errorf("got %q and %q, want only the verdicts shown", p.out.String(), p.screen.String())
		}
	}

	for pattern, want := range map[string]string{
		"line-1.[1-4]/stdout": "ffff", "line-2.[12]/stdout": "aa", "line-2.*/verdict": "", "*/stderr": "",
		"line-1.4/verdict": "tutti: jobs:1: it failed\n", "line-3.2/*": "tutti: jobs:3: it can never fit\n",
	} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		got := ""
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			got += string(text)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestLinesThatShareANameDoNotTryEachEarlierNumber(t *testing.T) {
	results, err := OpenResults(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for range 100 {
		_, _ = results.claim("case")
	}

	errRemove := os.Remove(filepath.Join(results.dir, "case.1"))
	path, err := results.claim("case")
	if filepath.Base(path) != "case.101" || err != nil || errRemove != nil {
		t.Errorf("got %s, %v and %v, want case.101", path, err, errRemove)
	}
}

func TestResultsThatCannotBeKeptStopTheSweep(t *testing.T) {
	tally, p := sweepOf("a b c", Options{Results: &Results{dir: "/dev/null"}, Retries: 1})
	if !strings.HasPrefix(summaryOf(tally), "0 of 3 jobs succeeded, 1 failed, 2 left") || p.out.Len() > 0 {
		t.Errorf("got %q and the output %q", summaryOf(tally), p.out.String())
	}
}

func TestOfAJobsLostOutputOnlyThatInItsResultsStopsTheSweep(t *testing.T) {
	tally, _ := sweepOf("own a unwritable b", Options{Results: &Results{dir: t.TempDir()}})
	const want = "1 of 4 jobs succeeded, 2 failed, 1 left to run\n"
	if !strings.HasPrefix(summaryOf(tally), want) {
		t.Errorf("got %q, want %q", summaryOf(tally), want)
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

func TestTheSummarySaysThatMaxFailuresHasLeftLines(t *testing.T) {
	for words, want := range map[string]bool{"f a": true, "a f": false} {
		s, _ := start(words, Options{MaxFailures: 1}, 1)
		if got := summaryOf(s.Wait()); strings.Contains(got, "--max-failures was reached") != want {
			t.Errorf("%s: got %q, want the flag named only if a line is left", words, got)
		}
	}
}

func TestTheSummaryAdvisesRetriesOnlyToOneWhoHasGivenNone(t *testing.T) {
	for retries, want := range []string{"with --retries", "tutti doctor -host n2"} {
		tally := Tally{agenda: agenda.New(agenda.Config{Jobs: 4, Retries: retries})}
		tally.agenda.End(tally.agenda.Take(1).Job, agenda.Ending{State: agenda.Succeeded, Hosts: []string{"n1"}})
		for number := 2; number <= 4; number++ {
			tally.agenda.End(tally.agenda.Take(number).Job, agenda.Ending{State: agenda.Failed, Hosts: []string{"n2"}})
		}

		if got := strings.Join(tally.nodes(), "\n"); !strings.Contains(got, want) {
			t.Errorf("%d retries: got %q, want %q", retries, got, want)
		}
	}
}
