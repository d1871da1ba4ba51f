package job

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestLayoutKeepsEveryRanksNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodeOf := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 60).Draw(t, "nodes")
		layout := LayoutOf(nodeOf)
		var listed []int
		for rank, node := range layout.All() {
			if listed = append(listed, node); layout.NodeOf(rank) != node {
				t.Fatalf("rank %d", rank)
			}
		}
		if !slices.Equal(listed, nodeOf) || layout.Size() != len(nodeOf) || layout.Has(2) != slices.Contains(nodeOf, 2) {
			t.Fatalf("got %v", layout)
		}
	})
}

func TestEnv(t *testing.T) {
	env := Env{"A=1", "AB=2", "C=", "A=3=4"}.With(Env{"AB=5", "D=6"})
	if !slices.Equal(env, Env{"A=3=4", "AB=5", "C=", "D=6"}) || env.Get("A") != "3=4" || !env.Has("C") || env.Has("B") {
		t.Errorf("got %q", env)
	}
	if kept := env.Without(Names("A*", "D")); !slices.Equal(kept, Env{"C="}) {
		t.Errorf("got %q", kept)
	}
}
