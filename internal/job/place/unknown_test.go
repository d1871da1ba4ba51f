package place

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// planLazily learns of nodes as a launcher does, and returns the waves in which it did.
func planLazily(spec job.Spec, actual []Node) (plan *job.Plan, waves []string, err error) {
	nodes := slices.Clone(actual)
	for i := range nodes {
		nodes[i].Topology = nil
	}
	for {
		plan, err = Plan(spec, nodes)
		lacking, is := errors.AsType[*Lacking](err)
		if !is {
			return plan, waves, err
		}
		waves = append(waves, fmt.Sprint(lacking.Sure, lacking.Likely))
		for _, i := range slices.Concat(lacking.Sure, lacking.Likely) {
			nodes[i].Topology = actual[i].Topology
		}
	}
}

func TestOnlyTheNodesThatGetRanksMustBeKnown(t *testing.T) {
	stated := cluster("a", "b", "c", "d")
	for i := range stated {
		stated[i].Slots, stated[i].Limited = 4, true
	}
	bare := cluster("a", "b", "c", "d")
	bySocket := job.Mapping{Kind: job.ByObject, Level: topo.Package, Per: 1}

	for name, c := range map[string]struct {
		spec  job.Spec
		nodes []Node
		waves string
	}{
		"stated slots":        {ranks(5, job.Policy{}), stated, "[0 1] []"},
		"one for each core":   {ranks(4, job.Policy{}), bare, "[0] []"},
		"more than one holds": {ranks(9, job.Policy{}), bare, "[0] []; [1] [2]"},
		"no count":            {ranks(0, job.Policy{}), bare, "[0 1 2 3] []"},
		"a single rank":       {ranks(0, job.Policy{Single: true}), bare, "[0] []"},
		"by node":             {ranks(3, job.Policy{Map: job.Mapping{Kind: job.ByNode}}), stated, "[0 1 2] []"},
		"two cores each":      {ranks(4, job.Policy{Map: job.Mapping{PE: 2}}), stated, "[0] []; [1] []"},
		"one on each package": {ranks(5, job.Policy{Map: bySocket}), bare, "[0] []; [1] [2]"},
		"a rankfile":          {ranks(0, job.Policy{Rankfile: []job.RankLine{{Host: "c", Slots: []job.Slot{{}}}}}), bare, "[2] []"},
		"too many":            {ranks(17, job.Policy{}), stated, ""},
	} {
		_, waves, _ := planLazily(c.spec, c.nodes)
		if got := strings.Join(waves, "; "); got != c.waves {
			t.Errorf("%s: got %q, want %q", name, got, c.waves)
		}
	}
}

func TestAPlanDoesNotDependOnWhatWasKnown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := func(label string, most int) int { return rapid.IntRange(0, most).Draw(t, label) }
		nodes := cluster("a", "b", "c", "d", "e")
		for i := range nodes {
			nodes[i].Topology = regular(1+small("packages", 1), 1, 1, 1+small("cores", 3), 1)
			nodes[i].Slots = small("slots", 3)
			nodes[i].Limited = nodes[i].Slots > 0
		}
		policy := job.Policy{
			Map: job.Mapping{
				Kind: job.MapKind(small("kind", 3)), Level: topo.Package, Per: small("per", 2), PE: small("pe", 2),
				Span: small("span", 1) == 1,
			},
			PerNode: small("per node", 2), Oversubscribe: small("oversubscribe", 1) == 1, Wrap: small("wrap", 1) == 1,
		}
		spec := job.Spec{Policy: policy}
		for range 1 + small("apps", 1) {
			spec.Apps = append(spec.Apps, job.App{Count: small("count", 12)})
		}

		want, refusal := Plan(spec, nodes)
		got, waves, err := planLazily(spec, nodes)
		if (err == nil) != (refusal == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("after %q got %+v, %v; want %+v, %v", waves, got, err, want, refusal)
		}
	})
}
