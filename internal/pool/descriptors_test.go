package pool

import (
	"testing"

	"tutti/internal/job/leasing"
)

func onNodes(n int) leasing.Lease {
	parts := make([]leasing.Part, n)
	for node := range parts {
		parts[node].Node = node
	}
	return leasing.Lease{Parts: [][]leasing.Part{parts}}
}

func TestLeasesWaitInOrderForTheDescriptorsOfTheirAgents(t *testing.T) {
	room := agentRoom{size: 4, nodes: map[*client]map[int]bool{}}
	first, second, gone, huge := &client{id: 1}, &client{id: 2}, &client{id: 3}, &client{id: 4}
	expect := func(want *client) {
		t.Helper()
		got, _ := room.next()
		if got.client != want {
			t.Fatalf("got the lease of %+v, want that of %+v", got.client, want)
		}
	}

	room.add(first, onNodes(3))
	room.add(second, onNodes(2))
	room.add(gone, onNodes(1))
	room.add(huge, onNodes(9))
	expect(first)
	expect(nil)

	room.remove(gone)
	room.remove(first)
	expect(second)
	room.take(second, onNodes(3)) // a spawn, on one further node
	expect(nil)

	room.remove(second)
	expect(huge)
	room.remove(huge)
	if room.used != 0 || len(room.nodes) > 0 {
		t.Errorf("got %+v, want an empty room", room)
	}
}
