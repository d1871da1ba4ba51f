package signals

import (
	"fmt"
	"math/rand/v2"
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

// lastOfStopAndWakeUp plays a scheduler's signals to a launcher with one node, and returns the ranks' last of the two.
func lastOfStopAndWakeUp(sent []Signal) (last syscall.Signal) {
	launcher := NewLauncher(job.SignalRules{ForwardOnly: []syscall.Signal{syscall.SIGTERM}}, true)
	var node Node
	note := func(delivery Delivery) {
		if delivery.To == Everyone && delivery.Number != syscall.SIGTERM {
			last = delivery.Number
		}
	}
	releaseBefore := func(end time.Time) {
		for !launcher.Deadline().IsZero() && launcher.Deadline().Before(end) {
			for _, answer := range launcher.Release(launcher.Deadline()) {
				note(node.Ordered(answer.Signal))
			}
		}
	}

	for _, signal := range sent {
		releaseBefore(signal.At)
		if signal.Source == FromStep {
			note(node.Signalled(signal))
		}
		launcher.Take(signal)
	}
	releaseBefore(sent[len(sent)-1].At.Add(time.Hour))
	return last
}

func TestRanksThatWereStoppedAreAlwaysWoken(t *testing.T) {
	kinds := []Signal{
		{Number: syscall.SIGTSTP, Source: FromScheduler},
		{Number: syscall.SIGCONT, Source: FromScheduler},
		{Number: syscall.SIGCONT, Source: FromStep},
		{Number: syscall.SIGTERM, Source: FromScheduler},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		var sent []Signal
		var story []string
		now, stopIsLast := 0, false
		for range 1 + random.IntN(6) {
			now += 1 + random.IntN(1500)
			kind := kinds[random.IntN(len(kinds))]
			sent = append(sent, arrival(now, kind.Number, kind.Source))
			story = append(story, fmt.Sprintf("%v from source %d at %d ms", kind.Number, kind.Source, now))
			if kind.Number != syscall.SIGTERM {
				stopIsLast = kind.Number == syscall.SIGTSTP
			}
		}

		stopped := lastOfStopAndWakeUp(sent) == syscall.SIGTSTP
		if stopped != stopIsLast {
			t.Fatalf("after %q the ranks' being stopped is %v, want %v", story, stopped, stopIsLast)
		}
	}
}

func TestTheStepsWakeUpAfterItsStopIsNoCopy(t *testing.T) {
	var node Node
	node.Ordered(arrival(0, syscall.SIGCONT, FromScheduler))
	node.Signalled(arrival(100, syscall.SIGTSTP, FromStep))

	got := node.Signalled(arrival(200, syscall.SIGCONT, FromStep))
	if got.To != Everyone {
		t.Errorf("got %+v, want SIGCONT for everyone", got)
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
