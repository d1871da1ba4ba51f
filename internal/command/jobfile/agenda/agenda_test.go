package agenda

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// world is a pool of one core on each place. Its queue, like the real one, keeps a job off the hosts that it avoids
// unless no other is left.
type world struct {
	*Agenda
	places []string
	// fails says whether an attempt does on a host. Unless failsLate, it then takes a tenth as long.
	fails     func(t Try, host string) bool
	failsLate bool
	// window is how many jobs wait in the pool, if not 64.
	window   int
	aside    []string
	attempts map[string]int
}

type running struct {
	Try
	ends int
}

func (w *world) allows(t Try, host string) bool {
	for avoid := t.Avoid; ; avoid = avoid[:len(avoid)-1] {
		shunned := slices.Concat(w.aside, avoid)
		usable := func(host string) bool { return !slices.Contains(shunned, host) }
		if len(avoid) == 0 || slices.ContainsFunc(w.places, usable) {
			return usable(host)
		}
	}
}

func (w *world) run(t interface{ Fatalf(string, ...any) }) {
	const longest = 1_000_000
	var waiting []Try
	busy := map[int]running{}
	w.attempts = map[string]int{}

	for now := 0; now == 0 || len(waiting)+len(busy)+w.Count(Due) > 0; now++ {
		if now > longest {
			t.Fatalf("the run does not end: %d wait, and %v are set aside", len(waiting), w.aside)
		}
		for len(waiting) < cmp.Or(w.window, 64) {
			next, found := w.Next()
			if !found {
				break
			}
			waiting = enqueue(waiting, next)
		}

		for place, host := range w.places {
			r, isBusy := busy[place]
			if isBusy && r.ends <= now {
				w.end(r.Try, host)
				delete(busy, place)
			}
			i := slices.IndexFunc(waiting, func(t Try) bool { return w.allows(t, host) })
			if !isBusy && i >= 0 {
				busy[place] = running{waiting[i], now + w.duration(waiting[i], host)}
				waiting = slices.Delete(waiting, i, i+1)
			}
		}
	}
}

func enqueue(waiting []Try, t Try) []Try {
	position := slices.IndexFunc(waiting, func(other Try) bool { return t.Urgent && !other.Urgent })
	if position < 0 {
		return append(waiting, t)
	}
	return slices.Insert(waiting, position, t)
}

func (w *world) duration(t Try, host string) int {
	if w.fails(t, host) && !w.failsLate {
		return 1
	}
	return 10
}

func (w *world) end(t Try, host string) {
	w.attempts[host]++
	e := Ending{State: Succeeded, Hosts: []string{host}}
	if w.fails(t, host) {
		e.State = Failed
	}
	w.aside = append(w.aside, w.End(t.Job, e).SetAside...)
}

func onN2(_ Try, host string) bool { return host == "n2" }

func TestABadNodeFailsNoLine(t *testing.T) {
	w := world{Agenda: New(Config{Jobs: 3000, Retries: 1}), places: []string{"n1", "n1", "n2"}, fails: onN2}
	w.run(t)

	want := []Trouble{{Host: "n2", FailedLines: w.attempts["n2"], SetAside: true}}
	if w.Count(Succeeded) != 3000 || !slices.Equal(w.Troubled(), want) || w.attempts["n2"] > 30 {
		t.Errorf("%d succeeded, with the attempts %v and the troubles %v", w.Count(Succeeded), w.attempts, w.Troubled())
	}
}

func TestTheRetriesThatCanProveANodeBadDoNotWaitForOtherLines(t *testing.T) {
	w := world{Agenda: New(Config{Jobs: 300, Retries: 1}), places: []string{"n1", "n1", "n2"}, fails: onN2}
	w.failsLate = true
	w.run(t)

	if !slices.Equal(w.aside, []string{"n2"}) || w.attempts["n2"] > 2*fewestProofs {
		t.Errorf("%v are set aside, after the attempts %v", w.aside, w.attempts)
	}
}

func TestABadNodeIsSetAsideAmongLinesThatFailEverywhere(t *testing.T) {
	for seed := range uint64(10) {
		w := world{Agenda: New(Config{Jobs: 300, Retries: 1}), places: []string{"n1", "n1", "n2"}}
		w.fails = func(t Try, host string) bool {
			return host == "n2" || rand.New(rand.NewPCG(seed, uint64(t.Job))).IntN(5) == 0
		}
		w.run(t)

		if !slices.Equal(w.aside, []string{"n2"}) {
			t.Errorf("seed %d: %v are set aside", seed, w.aside)
		}
	}
}

func TestWithoutRetriesABadNodeIsOnlyNamed(t *testing.T) {
	w := world{Agenda: New(Config{Jobs: 30}), places: []string{"n1", "n1", "n2"}, fails: onN2}
	w.run(t)

	want := []Trouble{{Host: "n2", FailedLines: w.Count(Failed)}}
	if w.attempts["n1"]+w.attempts["n2"] != 30 || !slices.Equal(w.Troubled(), want) {
		t.Errorf("got the attempts %v and the troubles %v", w.attempts, w.Troubled())
	}
}

func TestFailuresOnBadNodesCostNoRetries(t *testing.T) {
	// A line that goes from one bad node to the other has used up its retry.
	fails := func(_ Try, host string) bool { return host != "n1" }
	w := world{Agenda: New(Config{Jobs: 200, Retries: 1}), places: []string{"n1", "n1", "n2", "n3"}, fails: fails}
	w.run(t)

	if w.Count(Succeeded) != 200 || len(w.aside) != 2 {
		t.Errorf("%d succeeded, and %v are set aside", w.Count(Succeeded), w.aside)
	}
}

func TestNoNodeIsBlamedForWhatLinesDoEverywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		places := rapid.SliceOfN(rapid.SampledFrom([]string{"n1", "n2", "n3"}), 1, 12).Draw(t, "places")
		config := Config{Jobs: rapid.IntRange(1, 100).Draw(t, "jobs"), Retries: rapid.IntRange(0, 3).Draw(t, "retries")}
		fails := rapid.SampledFrom([]func(Try, string) bool{
			func(t Try, _ string) bool { return t.Job%3 == 0 },
			func(t Try, _ string) bool { return t.Job < 20 },
		}).Draw(t, "fails")
		w := world{Agenda: New(config), places: places, fails: fails}
		w.run(t)

		if len(w.aside) > 0 {
			t.Fatalf("%v are set aside", w.aside)
		}
	})
}

func TestNoNodeIsBlamedWhenEveryFirstAttemptFails(t *testing.T) {
	for _, places := range []string{"n1 n2", "n1 n1 n2", "n1 n1 n2 n2 n3"} {
		for _, window := range []int{1, 8, 64} {
			w := world{Agenda: New(Config{Jobs: 600, Retries: 1}), places: strings.Fields(places), window: window}
			w.fails = func(t Try, _ string) bool { return t.Attempt == 1 }
			w.run(t)

			if len(w.aside) > 0 || w.Count(Succeeded) != 600 {
				t.Errorf("%s, %d waiting: %d succeeded, and %v are set aside",
					places, window, w.Count(Succeeded), w.aside)
			}
		}
	}
}

func TestALongRunOfLinesThatFailByChanceLosesNoNode(t *testing.T) {
	fails := func(t Try, _ string) bool {
		return rand.New(rand.NewPCG(uint64(t.Job), uint64(t.Attempt))).IntN(5) == 0
	}
	w := world{Agenda: New(Config{Jobs: 20_000, Retries: 5}), places: []string{"n1", "n2", "n3", "n4"}, fails: fails}
	w.failsLate, w.window = true, 1
	w.run(t)

	if len(w.aside) > 0 {
		t.Errorf("%v are set aside", w.aside)
	}
}

func TestANodeThatGoesBadLateIsSetAside(t *testing.T) {
	fails := func(t Try, host string) bool { return host == "n2" && t.Job > 1000 }
	w := world{Agenda: New(Config{Jobs: 2000, Retries: 1}), places: []string{"n1", "n2"}, fails: fails}
	w.run(t)

	if w.Count(Succeeded) != 2000 || !slices.Equal(w.aside, []string{"n2"}) {
		t.Errorf("%d succeeded, and %v are set aside", w.Count(Succeeded), w.aside)
	}
}

func TestEveryJobEndsWithinItsAttempts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := Config{Jobs: rapid.IntRange(1, 40).Draw(t, "jobs"), Retries: rapid.IntRange(0, 2).Draw(t, "retries")}
		a, out := New(config), []Try(nil)
		hosts := []string{"n1", "n2", "n3"}
		endings := rapid.SampledFrom([]State{Succeeded, Succeeded, Failed, Failed, Failed, Cancelled, Postponed})

		for a.Count(Due)+a.Count(Out) > 0 {
			upcoming := slices.Collect(a.Upcoming())
			if len(upcoming) != a.Count(Due) || len(out) != a.Count(Out) {
				t.Fatalf("%d are upcoming and %d out, against the counts %v", len(upcoming), len(out), a.counts)
			}

			switch step := rapid.IntRange(0, 9).Draw(t, "step"); {
			case len(upcoming) > 0 && step == 0:
				a.End(a.Take(upcoming[len(upcoming)-1].Job).Job, Ending{State: Cancelled})
			case len(upcoming) > 0 && (step < 5 || len(out) == 0):
				next, _ := a.Next()
				// Each node that is set aside gives back at most all that was charged, and one attempt more.
				if fmt.Sprint(next) != fmt.Sprint(upcoming[0]) || next.Attempt > (len(hosts)+1)*(config.Retries+2) {
					t.Fatalf("got %v, with %v upcoming", next, upcoming[0])
				}
				out = append(out, next)
			default:
				e := Ending{State: endings.Draw(t, "ending"), Hosts: []string{rapid.SampledFrom(hosts).Draw(t, "host")}}
				a.End(out[0].Job, e)
				out = out[1:]
			}
		}
		if len(a.failures)+len(a.handedOut) > 0 {
			t.Fatalf("%v and %v are still kept", a.failures, a.handedOut)
		}
	})
}

func TestARetryAvoidsTheBlamedHostBeforeTheOthers(t *testing.T) {
	a := New(Config{Jobs: 1, Retries: 2})
	a.Next()
	a.End(1, Ending{State: Failed, Hosts: []string{"n1", "n2"}, Blamed: "n2"})
	a.Next()
	a.End(1, Ending{State: Failed, Hosts: []string{"n3", "n4"}, Blamed: "n4"})

	got, _ := a.Next()
	if want := []string{"n4", "n2", "n3", "n1"}; got.Attempt != 3 || !slices.Equal(got.Avoid, want) {
		t.Errorf("got %+v, want the third attempt to avoid %v", got, want)
	}
}
