package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job/wording"
)

func TestAWrappedFailureKeepsItsStatusAndAdvice(t *testing.T) {
	inner := Errorf("no %s", "slots").Advise("ask for %d", 2)
	inner.Status = StatusCannotRun

	got := AsFailure(fmt.Errorf("on n1, %w", inner))
	if got.Status != StatusCannotRun || !slices.Equal(got.Lines(), []string{"on n1, no slots", "ask for 2"}) {
		t.Errorf("got %+v", *got)
	}
	if inner.Error() != "no slots" || AsFailure(inner) != inner {
		t.Errorf("the original became %+v", *inner)
	}
}

func TestAnyOtherErrorIsTuttisOwn(t *testing.T) {
	got := AsFailure(errors.New("100% full"))
	if got.Cause != CauseSetup || got.Status != StatusTutti || !slices.Equal(got.Lines(), []string{"100% full"}) {
		t.Errorf("got %+v", *got)
	}
	if AsFailure(nil) != nil {
		t.Error("success became a failure")
	}
}

func TestWording(t *testing.T) {
	for want, got := range map[string]string{
		"rank 3":                  Proc{Job: First, Rank: 3}.String(),
		"rank 3 of spawned job 2": Proc{Job: 2, Rank: 3}.String(),
		"was killed by SIGSEGV":   Fate(syscall.WaitStatus(syscall.SIGSEGV)),
		"was killed by signal 40": Fate(40),
		"exited with status 3":    Fate(3 << 8),
		"1 node":                  wording.Count(1, "node"),
		"0 nodes":                 wording.Count(0, "node"),
		"/my café/app":            wording.Show("/my café/app"),
		`""`:                      wording.Show(""),
		`"a\n\x1b[2J"`:            wording.Show("a\n\x1b[2J"),
		`"\xff"`:                  wording.Show("\xff"),
		"stderr":                  Stderr.String(),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBuildsClashOnlyInWhatIsKnownOfBoth(t *testing.T) {
	known := MPIBuild{Name: "A", File: "/a.so", Kind: "a", Protocol: PMI}
	for other, want := range map[MPIBuild]bool{
		{}:                         false,
		{Kind: "a", File: "/b.so"}: false,
		{Kind: "b"}:                true,
		{Protocol: PMIx}:           true,
	} {
		if known.Clashes(other) != want || other.Clashes(known) != want {
			t.Errorf("clashing with %#v is not %v", other, want)
		}
	}

	message := Clash("rank 0", known, "rank 1", MPIBuild{Name: "B"}).Message
	if !strings.HasSuffix(message, "rank 0 uses A (/a.so), and rank 1 uses B") {
		t.Errorf("got %s", message)
	}
}

func TestAppOf(t *testing.T) {
	apps := []App{{Count: 2}, {Count: 1}, {Count: 2}}
	for rank, want := range []int{0, 0, 1, 2, 2} {
		got := AppOf(apps, rank)
		if got != want {
			t.Errorf("rank %d is of program %d", rank, got)
		}
	}
}
