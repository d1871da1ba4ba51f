package wire

import (
	"bytes"
	"net"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/tree/link"
)

// pair returns one end of a link, and what arrives at the other.
func pair(t *testing.T, relay bool) (*Link, <-chan *Message) {
	left, right := net.Pipe()
	arrivals := make(chan *Message, 100)
	handler := Handler{Relay: relay, Message: func(m *Message) { arrivals <- m }, Closed: func(error) {}}
	near := New(left, link.Options{Window: 1})
	near.Start(handler)
	New(right, link.Options{Window: 1}).Start(handler)
	t.Cleanup(near.Close)
	return near, arrivals
}

func TestBytesArriveUnchanged(t *testing.T) {
	sender, arrivals := pair(t, false)
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "data")
		sent := &Message{Launch: &Launch{Spec: job.Spec{Env: job.Env{string(data)}}}}
		sender.Send(sent)
		if !reflect.DeepEqual(<-arrivals, sent) {
			t.Fatal("the message changed")
		}
	})
}

func TestLongLists(t *testing.T) {
	sender, arrivals := pair(t, false)
	sender.Send(&Message{Events: make([]job.Event, 200_000)})
	if len((<-arrivals).Events) != 200_000 {
		t.Error("events were lost")
	}
}

func TestASignalOvertakesALargeFence(t *testing.T) {
	sender, arrivals := pair(t, false)
	data := bytes.Repeat([]byte("0123456"), 8<<20)
	sender.Send(&Message{Result: &exchange.Fence{Data: data}})
	sender.Send(&Message{Signal: &Signal{Signal: 9}})

	if (<-arrivals).Signal == nil {
		t.Fatal("the signal waited for the fence")
	}
	if !bytes.Equal((<-arrivals).Result.Data, data) {
		t.Error("the fence's data changed")
	}
}

func TestRelayPassesReportsUnreadAndInOrder(t *testing.T) {
	leaf, below := pair(t, true)
	above, root := pair(t, false)
	for _, sent := range []*Message{{Events: []job.Event{{PID: 7}}}, {Bye: true}, {Ready: &Ready{Topology: "\xff"}}} {
		leaf.Send(sent)
		passing := <-below
		above.Send(passing)
		if passing.Events != nil || passing.Ready != nil || passing.Bye != sent.Bye ||
			!reflect.DeepEqual(<-root, sent) {
			t.Errorf("%+v passed as %+v, or arrived changed", sent, passing)
		}
	}
}

func TestEachNodeReadsOnlyItsOwnShare(t *testing.T) {
	own := job.NodePlan{Node: 4, Seats: []job.Seat{{Rank: 9, CPUs: topo.SetOf(3), Bound: true}}}
	launch := Launch{Shares: Shares([]job.NodePlan{{Node: 1, Seats: make([]job.Seat, 2)}, own})}
	for node, want := range map[int]job.NodePlan{4: own, 2: {Node: 2}} {
		got, err := launch.PlanOf(node)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("node %d got %+v, %v", node, got, err)
		}
	}
}

func TestEqualTopologiesPackAlike(t *testing.T) {
	packed := Pack(topo.Flat(topo.SetOf(0, 2)))
	unpacked, err := packed.Unpack()
	if err != nil || Pack(unpacked) != packed || Pack(topo.Flat(topo.SetOf(0, 1))) == packed {
		t.Errorf("got %+v, %v", unpacked, err)
	}
}

func FuzzMessages(f *testing.F) {
	seed, _ := codec().encoder.Marshal(&Message{Launch: &Launch{Layout: job.LayoutOf([]int{0, 1})}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Message
		if codec().decoder.Unmarshal(data, &m) != nil {
			return
		}
		_, err := m.encode()
		if err != nil {
			t.Fatal(err)
		}
	})
}
