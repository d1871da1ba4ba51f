package topo

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSetsAgreeWithLists(t *testing.T) {
	// Few numbers, so that sets often meet, and on both sides of a word's end.
	members := rapid.SliceOf(rapid.SampledFrom([]int{0, 1, 63, 64, 65, 200}))
	rapid.Check(t, func(t *rapid.T) {
		one := members.Draw(t, "one")
		two := members.Draw(t, "two")
		inOne := func(n int) bool { return slices.Contains(one, n) }
		outside := func(n int) bool { return !inOne(n) }

		a, b := SetOf(one...), SetOf(two...)
		if !slices.Equal(a.Union(b), SetOf(slices.Concat(one, two)...)) || !slices.Equal(a, SetOf(one...)) {
			t.Errorf("the union is %v, and the first set now %v", a.Union(b), a)
		}
		if a.Overlaps(b) != slices.ContainsFunc(two, inOne) {
			t.Errorf("Overlaps is %v", a.Overlaps(b))
		}
		if a.Holds(b) == slices.ContainsFunc(two, outside) {
			t.Errorf("Holds is %v", a.Holds(b))
		}
	})
}

func TestAMaskGivesTheSameSliceAsItsMembers(t *testing.T) {
	mask := []uint64{5, 1, 0, 0}
	got := SetOfMask(mask)
	mask[0] = 0
	if !slices.Equal(got, SetOf(0, 2, 64)) {
		t.Errorf("got %#v", got)
	}
}

func TestParseList(t *testing.T) {
	got, err := ParseList("70000,3,3")
	if err != nil || !slices.Equal(got, []int{70000, 3, 3}) {
		t.Errorf("got %v, %v", got, err)
	}

	got, err = ParseList("1,2-3")
	if err == nil {
		t.Errorf("a range gave %v", got)
	}
}
