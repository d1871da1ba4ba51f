package pmi

import (
	"math/rand/v2"
	"slices"
	"testing"

	"tutti/internal/job"
)

func TestAMappingReadsBackAsItsLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		nodeOf := make([]int, 1+random.IntN(40))
		for rank := range nodeOf {
			nodeOf[rank] = random.IntN(4)
		}

		got, err := ParseMapping(vector(nodeOf) + "\n")
		if err != nil || !slices.Equal(got, job.LayoutOf(nodeOf)) {
			t.Fatalf("for %v, got %v, %v", nodeOf, got, err)
		}
	}
}

func TestAMalformedMappingIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "(vector)", "(vector,())", "(vector,(0,1))", "(vector,(0,0,1))", "(vector,(0,1,0))", "(vector,(-1,1,1))",
		"(vector,(0,1,1,1))", "(vector,(0,1,1)", "(vector,(0,1000000000,1000000000))",
	} {
		layout, err := ParseMapping(text)
		if err == nil {
			t.Errorf("for %q, got %v", text, layout)
		}
	}
}

func FuzzParseMapping(f *testing.F) {
	f.Add("(vector,(0,2,2),(1,1,3))")
	f.Fuzz(func(t *testing.T, text string) {
		layout, err := ParseMapping(text)
		if err == nil && (layout.Size() < 1 || !layout.Has(layout.NodeOf(layout.Size()-1))) {
			t.Errorf("got %v", layout)
		}
	})
}
