package roster

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
)

func cardOf(index int, host string) Card {
	return Card{Index: index, Nodes: 4, Host: host, Release: "1", Build: "b", Command: "c", Jobs: job.Env{"JOB=7"}}
}

func TestACardThatDisagreesIsRefusedByName(t *testing.T) {
	for want, change := range map[string]func(*Card){
		"node 0 (first) has tutti 1, and this node has 2":    func(c *Card) { c.Release, c.Build = "2", "other" },
		"node 0 (first) has another build":                   func(c *Card) { c.Build = "other" },
		"node 0 (first) has --nnodes 4, and this node has 5": func(c *Card) { c.Nodes, c.Index = 5, 4 },
		"node 0 (first) runs another command":                func(c *Card) { c.Command = "other" },
		"node 0 of this job is already there, on first":      func(c *Card) { c.Index = 0 },
		"there is no node 4 among 4":                         func(c *Card) { c.Index = 4 },
		"there is no node -1 among 4":                        func(c *Card) { c.Index = -1 },
		"its JOB is 7, and this node's is 8":                 func(c *Card) { c.Jobs = job.Env{"JOB=8"} },
	} {
		r, card := New(cardOf(0, "first")), cardOf(1, "second")
		change(&card)
		got := r.Arrive(1, card)
		if len(got) != 1 || got[0].Kind != Refuse || !strings.Contains(got[0].Failure.Message, want) {
			t.Fatalf("got %+v, want a refusal with %q", got, want)
		}
		if got[0].Failure.Status != job.StatusTutti || len(r.Missing()) != 3 {
			t.Errorf("%s: got status %d and %v missing", want, got[0].Failure.Status, r.Missing())
		}
	}
}

func TestANodeOutsideAnyBatchJobMayJoin(t *testing.T) {
	card := cardOf(1, "second")
	card.Jobs = nil
	expect(t, New(cardOf(0, "first")).Arrive(1, card), Action{Kind: Admit, To: 1})
}

func expect(t *testing.T, got []Action, want ...Action) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b Action) bool { return a.Kind == b.Kind && a.To == b.To }) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestASecondClaimWaitsToSeeWhetherTheHolderLives(t *testing.T) {
	r := New(cardOf(0, "first"))
	expect(t, r.Arrive(1, cardOf(2, "old")), Action{Kind: Admit, To: 1})
	expect(t, r.Arrive(2, cardOf(2, "new")), Action{Kind: Probe, To: 1})
	expect(t, r.Answered(1), Action{Kind: Refuse, To: 2})
	expect(t, r.Leave(2))

	expect(t, r.Arrive(3, cardOf(2, "new")), Action{Kind: Probe, To: 1})
	expect(t, r.Arrive(4, cardOf(2, "newer")), Action{Kind: Refuse, To: 3})
	expect(t, r.Leave(1), Action{Kind: Admit, To: 4})
	if r.Holder(2) != 4 || !slices.Equal(r.Missing(), []int{1, 3}) {
		t.Errorf("got the holder %d, and %v missing", r.Holder(2), r.Missing())
	}
}

func TestThePromisesHoldInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := New(cardOf(0, "first"))
		cards, open := map[Caller]Card{}, []Caller{}
		holders, judged, probed := map[int]Caller{}, map[Caller]bool{}, map[Caller]bool{}
		apply := func(actions []Action) {
			for _, a := range actions {
				card := cards[a.To]
				switch {
				case !slices.Contains(open, a.To), a.Kind != Probe && judged[a.To], a.Kind == Probe && probed[a.To]:
					t.Fatalf("%+v is for a caller that has left, or has had it", a)
				case a.Kind == Probe:
					probed[a.To] = true
					continue
				case a.Kind == Admit && (holders[card.Index] != 0 || card.Command != "c" || card.Index%4 == 0):
					t.Fatalf("admitted %+v beside %v", card, holders)
				case a.Kind == Admit:
					holders[card.Index] = a.To
				}
				judged[a.To] = true
			}
		}
		pick := func(t *rapid.T) Caller {
			if len(open) == 0 {
				t.Skip()
			}
			return rapid.SampledFrom(open).Draw(t, "caller")
		}

		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(t *rapid.T) {
				caller, card := Caller(len(cards)+1), cardOf(rapid.IntRange(0, 4).Draw(t, "index"), "host")
				card.Command = rapid.SampledFrom([]string{"c", "c", "other"}).Draw(t, "command")
				cards[caller], open = card, append(open, caller)
				apply(r.Arrive(caller, card))
			},
			"answer": func(t *rapid.T) {
				caller := pick(t)
				delete(probed, caller)
				apply(r.Answered(caller))
			},
			"leave": func(t *rapid.T) {
				caller := pick(t)
				open = slices.DeleteFunc(open, func(other Caller) bool { return other == caller })
				if holders[cards[caller].Index] == caller {
					delete(holders, cards[caller].Index)
				}
				apply(r.Leave(caller))
			},
			"": func(t *rapid.T) {
				for index := 1; index < 4; index++ {
					if r.Holder(index) != holders[index] || slices.Contains(r.Missing(), index) != (holders[index] == 0) {
						t.Fatalf("got the holder %d of %d and %v missing, want %v", r.Holder(index), index, r.Missing(), holders)
					}
				}
				for _, caller := range open {
					if !judged[caller] && !probed[holders[cards[caller].Index]] {
						t.Fatalf("%d waits, and no probe is out", caller)
					}
				}
				if r.IsComplete() != (len(holders) == 3) {
					t.Fatalf("complete is %v with %v", r.IsComplete(), holders)
				}
			},
		})
	})
}

func namesOf(hosts []string) []string {
	r := New(cardOf(0, hosts[0]))
	for index := 1; index < len(hosts); index++ {
		r.Arrive(Caller(index), cardOf(index, hosts[index]))
	}
	return r.Names()
}

func TestNodesGoByTheirHostsNames(t *testing.T) {
	got, want := namesOf([]string{"pod", "POD", "a[1],b", ""}), []string{"pod", "POD-1", "a-1-b", "node"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamesDifferAndSurviveAListOfHosts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := namesOf(rapid.SliceOfN(rapid.StringMatching(`[aA1-3,\[ -]{0,3}`), 4, 4).Draw(t, "hosts"))
		expanded, err := hostlist.Expand(hostlist.Fold(names))
		distinct := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(strings.Join(names, " ")))))
		if err != nil || !slices.Equal(expanded, names) || len(distinct) != 4 {
			t.Fatalf("got %q, which comes back as %q (%v)", names, expanded, err)
		}
	})
}
