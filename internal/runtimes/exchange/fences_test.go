package exchange

import (
	"reflect"
	"testing"

	"tutti/internal/job"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func over(data string, jobs ...job.ID) Fence {
	fence := Fence{Kind: PMIxFence, Data: []byte(data)}
	for _, id := range jobs {
		fence.Members = append(fence.Members, job.Proc{Job: id, Rank: job.AllRanks})
	}
	return fence
}

func expecting(sources ...string) func([]job.Proc) []string {
	return func([]job.Proc) []string { return sources }
}

func TestAFenceGoesOnOnceWithoutTheDead(t *testing.T) {
	f, all := NewFences[string](0), []string{"a", "b", "c"}
	f.Add("a", over("A", 1), all)
	equal(t, "while b lives", f.Drop(expecting("a", "b")), nil)

	f.Add("b", over("B", 1), all)
	equal(t, "without c", f.Drop(expecting("a", "b")), []Fence{over("AB", 1)})
	equal(t, "a second time", f.Drop(expecting("a")), nil)
	equal(t, "waiting", f.Release(over("", 1)), []string{"a", "b"})
	equal(t, "waiting after the release", f.Release(over("", 1)), nil)
}

func TestThePartOfADeadSourceDoesNotStandForALiveOne(t *testing.T) {
	f := NewFences[string](0)
	f.Add("dead", over("D", 1), []string{"dead", "live"})
	equal(t, "sums", f.Drop(expecting("live")), nil)

	sum, complete := f.Add("live", over("L", 1), []string{"live"})
	equal(t, "complete", complete, true)
	equal(t, "sum", sum, over("DL", 1))
}

func TestOneFailedPartFailsTheSum(t *testing.T) {
	f, all := NewFences[int](0), []int{0, 1, 2}
	var sum Fence
	for _, source := range all {
		sum, _ = f.Add(source, Fence{Failed: source == 1}, all)
	}
	equal(t, "failed", sum.Failed, true)
}

func TestForgettingAJobFailsOnlyItsFencesThatStillWait(t *testing.T) {
	f, both := NewFences[string](0), []string{"a", "b"}
	f.Add("a", f.Begin(over("other job", 1)), both)
	f.Add("a", f.Begin(over("waiting", 1, 2)), both)
	f.Add("a", f.Begin(over("passed on", 2)), []string{"a"})

	want := over("", 1, 2)
	want.Data, want.Failed = nil, true
	equal(t, "failed", f.Forget(2), []Fence{want})
	equal(t, "waiting", f.Release(want), []string{"a"})

	f.Release(over("", 2))
	equal(t, "series and open fences", []int{len(f.rounds), len(f.open)}, []int{1, 1})
	equal(t, "the other job's next round", f.Begin(over("", 1)).Round, 1)
}

func TestMembersAreOrderedAndRoundsCountedByKind(t *testing.T) {
	f := NewFences[int](0)
	equal(t, "members", f.Begin(over("", 2, 1, 2)).Members, over("", 1, 2).Members)
	equal(t, "the same members", f.Begin(over("", 1, 2)).Round, 1)

	connect := over("", 1, 2)
	connect.Kind = Connect
	equal(t, "another kind", f.Begin(connect).Round, 0)
}

func TestGroupsAreToldApartByNameAndLeaveNoCount(t *testing.T) {
	f := NewFences[int](0)
	one, two := f.Begin(Fence{Name: "one"}), f.Begin(Fence{Name: "two"})

	equal(t, "the same round", RoundOf(one) == RoundOf(two), false)
	equal(t, "series", len(f.rounds), 0)
}

func TestNoTwoResultsHaveTheSameContext(t *testing.T) {
	contexts := map[uint64]bool{}
	for place := range 3 {
		f := NewFences[int](place)
		for range 3 {
			contexts[f.Conclude(Fence{}).Context] = true
		}
	}
	equal(t, "contexts", len(contexts), 9)
}
