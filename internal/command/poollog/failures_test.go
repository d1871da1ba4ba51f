package poollog

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tutti/internal/job"
)

func failed(line, status int, kind job.Cause) Record {
	cause := &Cause{Kind: kind, Message: fmt.Sprint("message ", line)}
	return Record{Text: new(fmt.Sprint("text ", line)), Line: line, Status: &status, Cause: cause}
}

func titles(f *Failures) (all []string) {
	for _, g := range f.Groups() {
		all = append(all, fmt.Sprint(g, "; ", g.Example.Message))
	}
	return all
}

func TestACommonCauseHidesNoRareOne(t *testing.T) {
	var f Failures
	f.Add(failed(500, 124, job.CauseTimeLimit))
	for line := 200; line > 0; line -= 2 {
		f.Add(failed(line, 139, job.CauseSignal))
	}
	f.Add(failed(8, 3, job.CauseAbort))
	f.Add(failed(7, 3, job.CauseAbort))
	f.Add(failed(9, 3, job.CauseExit))

	want := []string{
		"100 killed by SIGSEGV: lines 2,4,6,8,10,12,14,16,18,20,22,24,26,28,30,32,34,36,38,40,42,...; message 2",
		"2 aborted with status 3: lines 7-8; message 7",
		"1 exited with status 3: line 9; message 9",
		"1 reached the time limit: line 500; message 500",
	}
	if got := titles(&f); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALineThatRunsAgainIsNoExample(t *testing.T) {
	var f Failures
	f.Add(failed(1, 1, job.CauseExit))
	f.Add(failed(2, 1, job.CauseExit))
	f.Add(failed(3, 2, job.CauseExit))
	f.Remove(map[int]bool{1: true, 3: true})

	want := []string{"1 exited with status 1: line 2; "}
	if got := titles(&f); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTwoLinesOfOneNumberAreNamedOnce(t *testing.T) {
	const want = "2 exited with status 1: line 3"
	if got := (Group{Kind: job.CauseExit, Status: 1, Lines: []int{3, 3}}).String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALineThatThePoolDidNotStopHasFailedWhateverItsCause(t *testing.T) {
	r := failed(1, 143, job.CauseInterrupted)
	r.Run = time.Now()
	if r.Outcome() != Failed {
		t.Errorf("got %s, want %s", r.Outcome(), Failed)
	}
}

func TestARecordOfTheFirstReleaseHasAnOutcome(t *testing.T) {
	stopped := failed(1, 124, job.CauseTimeLimit)
	stopped.Stopped = Interrupted
	records := []Record{
		{Status: new(0)}, {Status: new(1)}, failed(1, 130, job.CauseInterrupted), failed(1, 124, job.CauseTimeLimit), stopped,
	}
	for i, want := range []Outcome{Succeeded, Failed, Interrupted, Failed, Interrupted} {
		if got := records[i].Outcome(); got != want {
			t.Errorf("record %d: got %s, want %s", i, got, want)
		}
	}
}
