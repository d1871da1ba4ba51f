package roster

import (
	"slices"
	"testing"

	"tutti/internal/job"
)

func dealtCard(index int, host string) Card {
	card := cardOf(index, host)
	card.Dealt, card.Part = true, job.PartOf(len(host), nil)
	return card
}

func fullRoster(t *testing.T) *Roster {
	r := New(dealtCard(0, "n5"))
	for i, host := range []string{"n10", "n9", "n2"} {
		expect(t, r.Arrive(Caller(i+1), dealtCard(1, host)), Action{Kind: Admit, To: Caller(i + 1)})
	}
	r.Arrange()
	return r
}

func TestDealtIndexesGoByTheHostsNames(t *testing.T) {
	r := fullRoster(t)
	index, _ := r.IndexOf(1)
	if !slices.Equal(r.Names(), []string{"n5", "n2", "n9", "n10"}) || index != 3 || r.Parts()[3].Ranks != 3 {
		t.Errorf("got %q and %v, and the first caller has %d", r.Names(), r.Parts(), index)
	}
}

func TestANodeThatNamesItsIndexKeepsIt(t *testing.T) {
	r, named := New(dealtCard(0, "n5")), dealtCard(1, "n9")
	named.Dealt = false
	r.Arrive(1, named)
	r.Arrive(2, dealtCard(1, "n3"))
	r.Arrive(3, dealtCard(1, "n2"))
	r.Arrange()
	if !slices.Equal(r.Names(), []string{"n5", "n9", "n2", "n3"}) {
		t.Errorf("got %q", r.Names())
	}
}

func TestAHostThatComesBackGetsItsOldIndex(t *testing.T) {
	r := fullRoster(t)
	r.Leave(1)
	r.Leave(3)
	r.Arrive(4, dealtCard(1, "n10"))
	r.Arrive(5, dealtCard(1, "new"))
	if r.Holder(3) != 4 || r.Holder(1) != 5 {
		t.Errorf("got %q", r.Names())
	}
}

func TestANodeTooManyWaitsToSeeWhetherAllHoldersLive(t *testing.T) {
	r := fullRoster(t)
	probes := []Action{{Kind: Probe, To: 3}, {Kind: Probe, To: 2}, {Kind: Probe, To: 1}}
	expect(t, r.Arrive(4, dealtCard(1, "extra")), probes...)
	expect(t, r.Answered(1))
	expect(t, r.Answered(2))
	expect(t, r.Answered(3), Action{Kind: Refuse, To: 4})

	expect(t, r.Arrive(5, dealtCard(1, "gone")), probes...)
	expect(t, r.Arrive(6, dealtCard(1, "new")))
	expect(t, r.Arrive(7, dealtCard(1, "late")))
	expect(t, r.Leave(5))
	expect(t, r.Answered(1))
	expect(t, r.Answered(3))
	expect(t, r.Leave(2), Action{Kind: Admit, To: 6}, Action{Kind: Refuse, To: 7})
	if r.Holder(2) != 6 {
		t.Errorf("got %q", r.Names())
	}
}
