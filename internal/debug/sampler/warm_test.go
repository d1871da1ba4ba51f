package sampler

import "testing"

func TestTheFirstStacksGetAWarmUpOfTheirOwn(t *testing.T) {
	s := &sampler{windows: 2}
	s.obey(order{})
	s.warmFrom, s.windowBegan = s.warmFrom.Add(-warmUp), s.warmFrom
	s.obey(order{})
	if !s.isWarm() {
		t.Error("a second question for counters has to wait")
	}

	s.obey(order{Stacks: true})
	if s.isWarm() {
		t.Error("a question for stacks is answered before there is any")
	}
}
