package restart

import (
	"slices"
	"testing"
	"time"

	"tutti/internal/job"
)

func TestARestartAwaitsOnlyNodesWhoseRanksMayRun(t *testing.T) {
	const level = 78 * time.Second
	lostAt := time.Unix(1000, 0)
	for name, c := range map[string]struct {
		cutoff        Cutoff
		lost, awaited []int
		wait          time.Duration
	}{
		"a partition":            {Cutoff{Node: 1}, []int{1}, []int{1}, level},
		"a death that was seen":  {Cutoff{Node: 1, Confirmed: true}, []int{1}, nil, 0},
		"a node with no rank":    {Cutoff{Node: 9}, []int{9}, nil, 0},
		"a child that is reused": {Cutoff{Node: 1, Confirmed: true, Below: []int{2}}, []int{1}, nil, 0},
		"a child that is not":    {Cutoff{Node: 1, Below: []int{2}}, []int{1, 2}, []int{1, 2}, 2 * level},
		"spawned ranks":          {Cutoff{Node: 7}, []int{7}, []int{7}, level},
		"a child with those":     {Cutoff{Node: 9, Below: []int{7}}, []int{9}, []int{7}, 2 * level},
		"a grandchild":           {Cutoff{Node: 0, Below: []int{1, 2, 3}}, []int{2}, []int{2}, 3 * level},
	} {
		s := New(Config{})
		s.Begin(&job.Plan{Layout: job.LayoutOf([]int{0, 1, 2, 3})})
		s.Use(s.Plan.Layout)
		s.Use(job.LayoutOf([]int{7}))
		c.cutoff.At = lostAt
		s.cut(c.cutoff, Tree{Timeout: time.Minute, FanOut: 2})
		s.lose(c.lost)

		nodes, until := s.awaited(lostAt)
		if !slices.Equal(nodes, c.awaited) || len(nodes) > 0 && until.Sub(lostAt) != c.wait {
			t.Errorf("%s: got %v for %v, want %v for %v", name, nodes, until.Sub(lostAt), c.awaited, c.wait)
		}
		if nodes, _ := s.awaited(lostAt.Add(c.wait)); len(nodes) > 0 {
			t.Errorf("%s: %v are still awaited when the time is up", name, nodes)
		}
	}
}
