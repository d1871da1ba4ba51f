package place

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
)

func TestOnlyTheRanksOfALostNodeMove(t *testing.T) {
	nodes := cluster("a", "b", "small", "named-out", "c")
	nodes[2].Slots, nodes[2].Limited = 1, true
	nodes[3].Spare = true
	spec := ranks(4, job.Policy{Map: job.Mapping{Kind: job.ByNode}})
	old, err := Plan(spec, nodes[:2])
	if err != nil {
		t.Fatal(err)
	}

	plan, err := Replan(spec, nodes, old, []int{0})
	want := strings.ReplaceAll(seatsOf(old, nodes), "a", "c")
	if err != nil || seatsOf(plan, nodes) != want || plan.Layout.NodeOf(2) != 4 || plan.Layout.NodeOf(3) != 1 {
		t.Fatalf("got %+v, %v; want %s", plan, err, want)
	}

	_, err = Replan(spec, nodes, plan, []int{0, 1})
	if err == nil || !strings.Contains(err.Error(), "no spare has room for the 2 ranks of b") {
		t.Errorf("got %v", err)
	}

	nodes[1].Topology, nodes[4].Topology = nil, nil
	_, err = Replan(spec, nodes, old, []int{0})
	if lacking, is := errors.AsType[*Lacking](err); !is || !slices.Equal(lacking.Sure, []int{1, 4}) {
		t.Errorf("got %+v", err)
	}
}
