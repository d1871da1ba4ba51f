package cli

import (
	"strings"
	"testing"
)

func TestASwapOfNeighboursIsOneSlip(t *testing.T) {
	choices := []string{"core", "none", "numa", "package", "rankby"}
	for word, want := range map[string]string{
		"ocre": "core", "croe": "core", "nuam": "numa", "apckaeg": "package", "pakcge": "package",
		"raknyb": "rankby", "ocer": "",
	} {
		got := nearest(word, choices, strings.ToLower)
		if got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
