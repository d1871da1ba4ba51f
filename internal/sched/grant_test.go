package sched

import (
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/start"
)

func TestOnlyBindingOnAnUnknownPartOfANodeIsWarnedOf(t *testing.T) {
	one, four := topo.Set{}, topo.Set{}
	one.Add(0)
	for cpu := range 4 {
		four.Add(cpu)
	}
	node, bound := place.Node{Topology: topo.Flat(four)}, job.Seat{Bound: true, CPUs: one}

	for name, c := range map[string]struct {
		grant *start.Grant
		seat  job.Seat
		want  bool
	}{
		"an unknown part": {&start.Grant{Size: 2}, bound, true},
		"a known part":    {&start.Grant{Size: 2, CPUs: one}, bound, false},
		"the whole node":  {&start.Grant{Size: 4}, bound, false},
		"no binding":      {&start.Grant{Size: 2}, job.Seat{CPUs: four}, false},
		"no allocation":   {nil, bound, false},
	} {
		if trespasses(c.grant, node, []job.Seat{c.seat}) != c.want {
			t.Errorf("%s: wanted %v", name, c.want)
		}
	}
}
