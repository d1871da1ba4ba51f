package echo

import (
	"slices"
	"syscall"
	"testing"
	"time"
)

func at(milliseconds int) time.Time { return time.UnixMilli(int64(1_000_000 + milliseconds)) }

func TestOneEventGivesOneSIGTERM(t *testing.T) {
	const step, launcher = true, false
	type term struct {
		at             int
		fromStep, news bool
	}
	for name, terms := range map[string][]term{
		"the time limit":               {{0, step, true}, {5, step, false}},
		"the step first":               {{0, step, true}, {1999, launcher, false}},
		"the launcher first":           {{0, launcher, true}, {1999, step, false}},
		"a warning, and then the end":  {{0, step, true}, {2000, step, true}},
		"the user sends two":           {{0, launcher, true}, {100, launcher, true}},
		"the user's, long after Slurm": {{0, step, true}, {2000, launcher, true}},
	} {
		var given Terms
		for i, term := range terms {
			if given.Admit(at(term.at), term.fromStep) != term.news {
				t.Errorf("%s: signal %d should be news: %v", name, i, term.news)
			}
		}
	}
}

func TestASignalToTheLauncherAloneIsReleasedOnce(t *testing.T) {
	var h Holder
	h.Hold(at(0), syscall.SIGUSR1)
	h.Hold(at(10), syscall.SIGUSR2)
	h.Reported(at(20), syscall.SIGALRM)

	if len(h.Release(at(999))) > 0 || !h.Deadline().Equal(at(1000)) {
		t.Fatalf("released early, or due at %v", h.Deadline())
	}
	got := h.Release(at(1010))
	if !slices.Equal(got, []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2}) || !h.Deadline().IsZero() {
		t.Errorf("got %v, and the deadline %v", got, h.Deadline())
	}
}

func TestASignalThatTheAgentsHaveTooIsDropped(t *testing.T) {
	var before, after, longAgo Holder
	before.Reported(at(0), syscall.SIGUSR1)
	before.Hold(at(999), syscall.SIGUSR1)
	after.Hold(at(0), syscall.SIGUSR1)
	after.Reported(at(999), syscall.SIGUSR1)
	longAgo.Reported(at(0), syscall.SIGUSR1)
	longAgo.Hold(at(1000), syscall.SIGUSR1)

	got := []int{len(before.Release(at(9999))), len(after.Release(at(9999))), len(longAgo.Release(at(9999)))}
	if !slices.Equal(got, []int{0, 0, 1}) {
		t.Errorf("released %v", got)
	}
}

func TestAFloodOfSignalsIsBounded(t *testing.T) {
	var h Holder
	for range 10 * maxHeld {
		h.Hold(at(0), syscall.SIGUSR1)
	}
	got := len(h.Release(at(9999)))
	if got != maxHeld {
		t.Errorf("held %d", got)
	}
}
