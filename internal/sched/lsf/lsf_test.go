package lsf

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job/topo"
)

func TestGrantedCPUsAreReadAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var cpus topo.Set
		var affinity string
		for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 255), 1, 9, rapid.ID).Draw(t, "cores") {
			cpus.Add(id)
			affinity += fmt.Sprintln("a", id)
		}

		byHost, err := parseAffinity("f", affinity)
		if err != nil || byHost["a"].String() != cpus.String() {
			t.Fatalf("%q gave %v, %v", affinity, byHost, err)
		}
	})
}

func FuzzAffinityFile(f *testing.F) {
	f.Add("a 0,4 0 1\nb 1-3\nc -\n")
	f.Fuzz(func(t *testing.T, text string) {
		byHost, _ := parseAffinity("f", text)
		for host, cpus := range byHost {
			if host != strings.ToLower(host) || cpus.Len() > topo.MaxCPU {
				t.Fatalf("accepted %s %s", host, cpus)
			}
		}
	})
}
