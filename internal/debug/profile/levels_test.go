package profile

import (
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

func TestIdleCoresAreThoseThatGetNoRealUse(t *testing.T) {
	type phase struct{ seconds, busy int }
	for name, c := range map[string]struct {
		phases []phase
		want   int
	}{
		"a moment of threads at the start": {[]phase{{1, 4}, {99, 1}}, 3},
		"threads for a tenth of the run":   {[]phase{{90, 1}, {10, 4}}, 0},
		"a long suspension":                {[]phase{{10, 4}, {1000, 0}}, 0},
	} {
		seat, cpus := Seat{Proc: job.Proc{Job: job.First}, Size: 1, Cores: 4}, topo.SetOf(0, 1, 2, 3)
		tally := NewTally(Node{})
		tally.Admit(seat)
		for _, p := range c.phases {
			usage := Usage{Proc: seat.Proc, CPU: float64(p.seconds * p.busy), Busy: p.busy, CPUs: cpus}
			tally.AddWindow(Window{Seconds: float64(p.seconds), Ranks: []Usage{usage}})
		}

		if got := tally.Digest().IdleCores; got != c.want {
			t.Errorf("%s: got %d idle cores, want %d", name, got, c.want)
		}
	}
}

func TestNoCoreIsIdleBesideARankThatCannotBeSeen(t *testing.T) {
	for elsewhere, want := range map[bool]int{false: 4, true: 0} {
		tally := NewTally(Node{Cores: 4})
		tally.Admit(Seat{Size: 1, Elsewhere: elsewhere})
		tally.AddWindow(Window{Seconds: 10})
		if got := tally.Digest().IdleCores; got != want {
			t.Errorf("elsewhere %v: got %d idle cores, want %d", elsewhere, got, want)
		}
	}
}
