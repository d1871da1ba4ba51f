package nodestate

import (
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

func TestAWarningIsGivenOnceForTheNodesThatHaveRanks(t *testing.T) {
	facts := Facts{Warnings: map[int][]string{0: {"it rains"}, 1: {"it snows", "it rains"}, 2: {"it hails"}}}
	for _, name := range []string{"n1", "n2", "n3"} {
		facts.Nodes = append(facts.Nodes, place.Node{Host: job.Host{Name: name}})
	}

	got := facts.WarningsFor(&job.Plan{Nodes: []job.NodePlan{{Node: 0}, {Node: 1}}})
	if !slices.Equal(got, []string{"on n[1-2], it rains", "on n2, it snows"}) {
		t.Errorf("got %q", got)
	}
}
