package sampler

import (
	"testing"
	"time"
)

func TestThePaceKeepsToTheBudget(t *testing.T) {
	for cost := time.Microsecond; cost < 300*time.Millisecond; cost = cost * 11 / 10 {
		var p pace
		for _, spent := range []time.Duration{time.Second, cost, cost, cost} { // The first has read the tables.
			p.note(spent)
		}

		share := float64(cost) / float64(p.interval())
		if share > budget*1.001 || share < budget/1.5 && p.interval() > shortestInterval {
			t.Errorf("got an interval of %v for rounds of %v", p.interval(), cost)
		}
	}
}

func TestNodesPauseTheirRanksTogether(t *testing.T) {
	var one, other pace
	start := time.Now().Truncate(one.interval())
	moments := map[time.Duration]bool{}
	for range 20 {
		start = start.Add(one.interval())
		first, second := one.next(start), other.next(start.Add(one.interval()/2))
		if !first.at.Equal(second.at) || first.stands != one.interval() {
			t.Fatalf("got %v and %v", first, second)
		}
		moments[first.at.Sub(start)] = true
	}

	if len(moments) < 15 {
		t.Errorf("got only %d different moments within an interval", len(moments))
	}
}
