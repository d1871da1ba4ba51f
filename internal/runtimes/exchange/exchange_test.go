package exchange

import (
	"fmt"
	"testing"
	"time"

	"tutti/internal/job"
)

func TestNames(t *testing.T) {
	var names Names[string]
	start := time.Unix(0, 0)
	expect := func(replies []Reply[string], want string) {
		t.Helper()
		got := ""
		for _, reply := range replies {
			got += fmt.Sprintf("%s:%s ", reply.Ticket, [...]string{"done", "", "failed", "absent", "duplicate", "late"}[reply.Outcome])
			for _, name := range reply.Names {
				got += name.Value + " "
			}
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	ask := func(ticket string, operation Operation, once bool, wait time.Duration) []Reply[string] {
		return names.Handle(start, ticket, Request{Operation: operation, Names: []Name{{Key: "k", Value: ticket}}, Once: once, Wait: wait})
	}
	expect(ask("a", Lookup, false, 0), "a:absent ")
	expect(ask("b", Lookup, false, time.Minute), "")
	expect(ask("c", Lookup, false, time.Hour), "")
	expect(ask("d", Publish, true, 0), "d:done b:done d ")
	expect(names.Expire(start.Add(time.Hour-1)), "")
	expect(names.Expire(names.Deadline()), "c:late ")
	expect(ask("e", Publish, false, 0), "e:done ")
	expect(ask("f", Publish, false, 0), "f:duplicate ")
	expect(ask("g", Lookup, false, 0), "g:done e ")
	expect(ask("h", Unpublish, false, 0), "h:done ")
	expect(ask("i", Unpublish, false, 0), "i:absent ")
}

func TestTwoRoundsOverTheSameRanksStayApart(t *testing.T) {
	root, nodes := NewFences[int](0), []*Fences[int]{NewFences[int](1), NewFences[int](2)}
	var results []string
	for _, step := range []struct {
		node int
		data string
	}{{0, "a"}, {0, "A"}, {1, "b"}, {1, "B"}} {
		members := []job.Proc{{Job: 1, Rank: step.node}, {Job: 1, Rank: 1 - step.node}}
		sum, complete := root.Add(step.node, nodes[step.node].Begin(Fence{Members: members,
			Data: []byte(step.data)}), []int{0, 1})
		if complete {
			results = append(results, fmt.Sprint(string(sum.Data), root.Release(sum)))
		}
	}
	if fmt.Sprint(results) != "[ab[0 1] AB[0 1]]" {
		t.Errorf("got %v", results)
	}
}
