package signals

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
)

func at(milliseconds int) time.Time { return time.UnixMilli(int64(1_000_000 + milliseconds)) }

func arrival(milliseconds int, number syscall.Signal, source Source) Signal {
	return Signal{Number: number, Source: source, At: at(milliseconds)}
}

// copyAtNode is a signal that comes to a node, and whether its ranks must get it.
type copyAtNode struct {
	at     int
	source Source
	news   bool
}

func checkCopies(t *testing.T, number syscall.Signal, cases map[string][]copyAtNode) {
	t.Helper()
	for name, copies := range cases {
		var node Node
		for i, c := range copies {
			decide := node.Ordered
			if c.source == FromStep {
				decide = node.Signalled
			}

			got := decide(arrival(c.at, number, c.source)).To == Everyone
			if got != c.news {
				t.Errorf("%s: copy %d is delivered: %v, want %v", name, i, got, c.news)
			}
		}
	}
}

func TestOneEventGivesOneSIGTERM(t *testing.T) {
	checkCopies(t, syscall.SIGTERM, map[string][]copyAtNode{
		"the time limit":                 {{0, FromStep, true}, {5, FromStep, false}},
		"the step first":                 {{0, FromStep, true}, {1999, FromUser, false}},
		"the launcher first":             {{0, FromUser, true}, {1999, FromStep, false}},
		"a warning, and then the end":    {{0, FromStep, true}, {2000, FromStep, true}},
		"the user sends two":             {{0, FromUser, true}, {100, FromUser, true}},
		"the user's, long after another": {{0, FromStep, true}, {2000, FromUser, true}},
	})
}

func TestAReleasedSignalAndTheStepsCopyAreOne(t *testing.T) {
	checkCopies(t, syscall.SIGCONT, map[string][]copyAtNode{
		"a late report":           {{0, FromStep, true}, {2999, FromScheduler, false}},
		"a late step":             {{0, FromScheduler, true}, {999, FromStep, false}},
		"a late step sends two":   {{0, FromScheduler, true}, {10, FromStep, false}, {20, FromStep, true}},
		"the step sends two":      {{0, FromStep, true}, {10, FromStep, true}},
		"the script gets two":     {{0, FromScheduler, true}, {10, FromScheduler, true}},
		"the script, much later":  {{0, FromStep, true}, {3000, FromScheduler, true}},
		"the step, much later":    {{0, FromScheduler, true}, {1000, FromStep, true}},
		"the user's in the midst": {{0, FromStep, true}, {10, FromUser, true}, {20, FromStep, true}},
	})
}

func TestASignalToTheLauncherAloneIsReleasedOnce(t *testing.T) {
	l := NewLauncher(job.SignalRules{}, true)
	l.Take(arrival(0, syscall.SIGUSR1, FromScheduler))
	l.Take(arrival(10, syscall.SIGTERM, FromScheduler))
	l.Take(arrival(20, syscall.SIGALRM, FromStep))

	early := l.Release(at(999))
	if len(early) > 0 || !l.Deadline().Equal(at(1000)) {
		t.Fatalf("got %v and the deadline %v, want nothing before %v", early, l.Deadline(), at(1000))
	}

	got := l.Release(at(1010))
	want := []Answer{
		{arrival(1010, syscall.SIGUSR1, FromScheduler), PassOn}, {arrival(1010, syscall.SIGTERM, FromScheduler), Evict},
	}
	if !slices.Equal(got, want) || !l.Deadline().IsZero() {
		t.Errorf("got %v and the deadline %v, want %v and none", got, l.Deadline(), want)
	}
}

func TestASignalThatTheAgentsHaveTooIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		first, second Source
		apart, want   int
	}{
		"the report first":  {FromStep, FromScheduler, 1999, 0},
		"the report second": {FromScheduler, FromStep, 999, 0},
		"an old report":     {FromStep, FromScheduler, 2000, 1},
	} {
		l := NewLauncher(job.SignalRules{}, true)
		l.Take(arrival(0, syscall.SIGUSR1, c.first))
		l.Take(arrival(c.apart, syscall.SIGUSR1, c.second))

		got := len(l.Release(at(9999)))
		if got != c.want {
			t.Errorf("%s: %d released, want %d", name, got, c.want)
		}
	}
}

func TestRanksThatWereStoppedAreAlwaysWoken(t *testing.T) {
	for name, earlier := range map[string]Signal{
		"after a warning":         arrival(0, syscall.SIGTERM, FromScheduler),
		"after the step's wakeup": arrival(0, syscall.SIGCONT, FromStep),
	} {
		launcher := NewLauncher(job.SignalRules{ForwardOnly: []syscall.Signal{syscall.SIGTERM}}, true)
		var node Node
		if earlier.Source == FromStep {
			node.Signalled(earlier)
		}
		launcher.Take(earlier)
		launcher.Take(arrival(100, syscall.SIGTSTP, FromScheduler))
		launcher.Take(arrival(200, syscall.SIGCONT, FromScheduler))

		var last syscall.Signal
		for _, answer := range launcher.Release(at(1200)) {
			if node.Ordered(answer.Signal).To == Everyone {
				last = answer.Number
			}
		}
		if last != syscall.SIGCONT {
			t.Errorf("%s: the ranks' last signal is %v, want SIGCONT", name, last)
		}
	}
}

func TestAFloodOfSignalsIsBounded(t *testing.T) {
	l := NewLauncher(job.SignalRules{}, true)
	for range 10 * maxHeld {
		l.Take(arrival(0, syscall.SIGUSR1, FromScheduler))
	}

	got := len(l.Release(at(9999)))
	if got != maxHeld {
		t.Errorf("%d were held, want %d", got, maxHeld)
	}
}

func TestAForwardedSignalEndsNothing(t *testing.T) {
	l := NewLauncher(job.SignalRules{ForwardOnly: []syscall.Signal{syscall.SIGTERM}}, false)
	for source, want := range map[Source]Effect{FromUser: PassOn, FromScheduler: PassOn, FromStep: Nothing} {
		got := l.Take(arrival(0, syscall.SIGTERM, source)).Effect
		if got != want {
			t.Errorf("from source %d the effect is %d, want %d", source, got, want)
		}
	}
}

func TestAnOrphansRanksLastAsLongAsTheSchedulerOrTheUserAllows(t *testing.T) {
	for name, c := range map[string]struct {
		warned, stated bool
		grace          time.Duration
		want           time.Time
	}{
		"no warning":           {false, true, time.Minute, at(2500)},
		"a warning":            {true, false, time.Minute, time.Time{}},
		"a stated grace":       {true, true, time.Minute, at(60_000)},
		"a short stated grace": {true, true, time.Second, at(2500)},
	} {
		var orphan Orphan
		if c.warned {
			orphan.Warn(at(0))
		}
		silent := orphan
		orphan.Lose(at(500), false)

		got := orphan.KillAt(job.SignalRules{GraceStated: c.stated}, c.grace)
		if !got.Equal(c.want) {
			t.Errorf("%s: the ranks are killed at %v, want %v", name, got, c.want)
		}
		outlasts := silent.Lose(at(500), true)
		if outlasts != c.warned {
			t.Errorf("%s: they outlast a silent launcher: %v, want %v", name, outlasts, c.warned)
		}
	}
}
