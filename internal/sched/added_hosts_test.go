package sched

import (
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/start"
)

func TestAHostIsAddedOnce(t *testing.T) {
	c := OfRoutes([]start.Route{{Host: "first.invalid", Direct: true}}, job.LocalOnly)
	before := c.Nodes
	c.Add([]job.Host{{Name: "a.invalid", Port: 2222}, {Name: "A.invalid"}, {Name: "first"}, {Name: "127.0.0.1"}})
	c.Add([]job.Host{{Name: "a.invalid"}})

	if got, want := c.Names(), []string{"first.invalid", "a.invalid"}; !slices.Equal(got, want) {
		t.Fatalf("got the hosts %q, want %q", got, want)
	}
	if route := c.Routes[1]; route.Node != 1 || route.Port != 2222 || route.Direct || !c.Nodes[1].Spare {
		t.Errorf("got %+v and %+v, want a spare that is reached by ssh on its port", route, c.Nodes[1])
	}
	if !slices.Equal(c.Nodes[0].Aliases, []string{"127.0.0.1"}) || len(before[0].Aliases) > 0 {
		t.Errorf("got the aliases %q, and %q in the earlier slice, want 127.0.0.1 in the new one only",
			c.Nodes[0].Aliases, before[0].Aliases)
	}
}
