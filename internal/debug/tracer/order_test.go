package tracer

import (
	"slices"
	"testing"
)

func TestAThreadThatIsAloneInItsPlaceIsReadBeforeACrowd(t *testing.T) {
	places := map[int]string{1: "idle", 2: "idle", 3: "idle", 4: "running", 5: "lock", 6: "running"}
	got := rareFirst(1, []int{1, 2, 3, 4, 5, 6}, func(thread int) string { return places[thread] })
	if !slices.Equal(got, []int{1, 5, 4, 6, 2, 3}) {
		t.Errorf("got %v", got)
	}
}
