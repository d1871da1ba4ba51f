package tree

import (
	"context"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

const nodeTimeout = 10 * time.Second

// world is a launcher and its agents, each with a real tree. The test's goroutine is the loop of them all.
type world struct {
	t      *testing.T
	fanOut int
	// blocked says whether a parent cannot reach a node.
	blocked func(parent, node int) bool
	tasks   chan func()

	root    *Tree
	agents  map[int]*agent
	heard   []*wire.Message // by the launcher
	output  []string
	results map[int][]exchange.Fence
}

type agent struct {
	parent int
	tree   *Tree
	up     *wire.Link
	heard  []*wire.Message
}

// grow connects some nodes, and runs a test on a made-up clock.
func grow(t *testing.T, nodes, fanOut int, blocked func(parent, node int) bool, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, fanOut: fanOut, blocked: blocked, tasks: make(chan func(), 1000)}
		w.agents, w.results = map[int]*agent{}, map[int][]exchange.Fence{}
		w.root = w.newTree(Root, w.atLauncher)
		defer w.abandon()

		var routes []start.Route
		for node := range nodes {
			routes = append(routes, start.Route{Node: node, Host: fmt.Sprint("n", node)})
		}
		w.root.Grow(w.setup(), routes, fanOut)
		w.settle()
		test(w)
	})
}

// seven is this tree: the launcher has 0 and 3, node 0 has 1 and 2, node 3 has 4 and 5, and node 5 has 6.
func seven(t *testing.T, test func(*world)) { grow(t, 7, 2, nil, test) }

func (w *world) setup() wire.Setup {
	return wire.Setup{Remote: job.Remote{FanOut: w.fanOut, Timeout: nodeTimeout}}
}

func (w *world) abandon() {
	w.root.Abandon()
	for _, a := range w.agents {
		a.tree.Abandon()
	}
}

func (w *world) settle() {
	for synctest.Wait(); len(w.tasks) > 0; synctest.Wait() {
		task := <-w.tasks
		task()
	}
}

func (w *world) newTree(self int, up func(*wire.Message)) *Tree {
	method := starttest.Method{
		Serve: func(_ start.Route, conn io.ReadWriteCloser) string { return w.serve(self, conn) },
		Refuse: func(_ context.Context, route start.Route) error {
			if w.blocked != nil && w.blocked(self, route.Node) {
				return start.Failure(route.Host, "no route to %s", route.Host)
			}
			return nil
		},
	}

	var tree *Tree
	tree = New(Config{
		Self: self, Connect: method.Connect, Up: up,
		Post: func(event Event) { w.tasks <- func() { tree.Handle(event) } },
		Chunk: func(chunk link.Chunk, release func()) {
			text := string(chunk.Data)
			w.tasks <- func() { w.output = append(w.output, text) }
			release()
		},
	})
	return tree
}

func (w *world) serve(parent int, conn io.ReadWriteCloser) (fate string) {
	a := &agent{parent: parent, up: wire.New(conn, link.Options{Window: 2})}
	a.up.Start(wire.Handler{
		Message: func(m *wire.Message) { w.tasks <- func() { w.atAgent(a, m) } },
		Closed:  func(error) {},
	})
	a.up.Wait()
	return ""
}

func (w *world) atLauncher(m *wire.Message) {
	w.heard = append(w.heard, m)
	w.root.Grow(w.setup(), m.Unreachable, len(m.Unreachable))
}

func (w *world) atAgent(a *agent, m *wire.Message) {
	switch {
	case m.Setup != nil:
		w.agents[m.Setup.Node] = a
		a.tree = w.newTree(m.Setup.Node, a.up.Send)
		a.tree.Grow(*m.Setup, m.Setup.Below, m.Setup.Remote.FanOut)
		return
	case m.Launch != nil:
		a.tree.Launch(m.Launch)
	case m.Result != nil:
		a.tree.Release(*m.Result)
	case m.Dead != nil:
		a.tree.Broadcast(m)
		a.tree.Drop(m.Dead.Procs)
	case m.Forget != 0:
		a.tree.Broadcast(m)
		a.tree.Forget(m.Forget)
	default:
		forwarded := a.tree.Forward(m)
		if forwarded {
			return
		}
	}
	a.heard = append(a.heard, m)
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if !reflect.DeepEqual(got, want) {
		w.t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// children lists them by parent.
func (w *world) children() map[int][]int {
	children := map[int][]int{}
	for _, node := range slices.Sorted(maps.Keys(w.agents)) {
		parent := w.agents[node].parent
		children[parent] = append(children[parent], node)
	}
	return children
}

func (w *world) faults() (faults []string) {
	for _, m := range w.heard {
		if fault := m.Fault; fault != nil {
			faults = append(faults, fmt.Sprintf("%v %s: %v", fault.Lost, fault.Failure.Cause, fault.Failure))
		}
	}
	slices.Sort(faults)
	return faults
}

func (w *world) sendUp(node int, m *wire.Message) {
	w.agents[node].up.Send(m)
	w.settle()
}

func TestBranchesAreOfAboutEqualSize(t *testing.T) {
	seven(t, func(w *world) {
		w.equal("children", w.children(), map[int][]int{Root: {0, 3}, 0: {1, 2}, 3: {4, 5}, 5: {6}})
		w.equal("remaining", w.root.Remaining(), []string{"n0", "n3"})
	})
}

func TestTheWindowShrinksAsChildrenGrowInNumber(t *testing.T) {
	for children, want := range map[int]int{0: 16, 4: 16, 8: 8, 32: 2, 1000: 2} {
		got := Window(children)
		if got != want {
			t.Errorf("Window(%d) = %d, want %d", children, got, want)
		}
	}
}

func TestAChildThatItsParentCannotReachIsRetriedAlone(t *testing.T) {
	blocked := func(parent, node int) bool { return parent == 0 && node == 1 }
	grow(t, 18, 2, blocked, func(w *world) {
		children := w.children()
		w.equal("the launcher's", children[Root], []int{0, 1, 9})
		w.equal("node 0's", children[0], []int{2, 5})
		w.equal("the stand-in's", children[2], []int{3, 4})
		w.equal("agents", len(w.agents), 18)
		w.equal("faults", w.faults(), []string(nil))

		answer := &wire.Message{Answer: &wire.Answer{Node: 1}}
		w.root.Forward(answer)
		w.settle()
		w.equal("what node 1 heard", w.agents[1].heard, []*wire.Message{answer})
	})
}

func TestAnAgentThatReachesNobodyHandsAllBack(t *testing.T) {
	blocked := func(parent, _ int) bool { return parent == 0 }
	grow(t, 5, 1, blocked, func(w *world) {
		w.equal("children", w.children(), map[int][]int{Root: {0, 1, 2, 3, 4}})
		w.equal("messages", len(w.heard), 2)
	})
}

func TestANodeThatNobodyCanReachIsLostAlone(t *testing.T) {
	blocked := func(_, node int) bool { return node == 5 }
	grow(t, 7, 2, blocked, func(w *world) {
		w.equal("faults", w.faults(), []string{"[5] node-start: no route to n5"})
		w.equal("node 3's", w.children()[3], []int{4, 6})
	})
}

func TestANodeThatWasHandedBackIsNotLostWithItsOldBranch(t *testing.T) {
	blocked := func(parent, node int) bool { return parent == 5 && node == 6 }
	grow(t, 7, 2, blocked, func(w *world) {
		w.agents[3].up.Close()
		w.settle()
		w.equal("faults", w.faults(), []string{"[3 4 5] node-lost: lost n3: its connection closed"})
	})
}

func TestALostAgentTakesItsSubtreeWithIt(t *testing.T) {
	seven(t, func(w *world) {
		w.agents[5].up.Close()
		w.settle()
		w.equal("faults", w.faults(), []string{"[5 6] node-lost: lost n5: its connection closed"})
	})
}

func TestAStuckAgentIsNamedWithItsStep(t *testing.T) {
	seven(t, func(w *world) {
		w.sendUp(6, &wire.Message{Stuck: "reading the topology"})

		failure := &job.Failure{
			Cause: job.CauseNodeSilent, Status: job.StatusTutti, Host: "n6",
			Message: "lost n6: tutti's agent has been reading the topology for 10s (--node-timeout)",
			Advice:  "look there for a file system or a driver that hangs",
			Fate:    "tutti's agent has been reading the topology for 10s (--node-timeout)",
		}
		w.equal("heard", w.heard, []*wire.Message{{Fault: &wire.Fault{Node: 6, Failure: failure, Lost: []int{6}}}})
	})
}

func TestOnlyASilentAgentIsLostInTime(t *testing.T) {
	grow(t, 2, 2, nil, func(w *world) {
		w.agents[0].up.KeepAlive(nodeTimeout)
		time.Sleep(nodeTimeout / 2)
		w.settle()
		w.equal("early faults", w.faults(), []string(nil))

		time.Sleep(nodeTimeout)
		w.settle()
		w.equal("faults", w.faults(), []string{"[1] node-silent: lost n1: no answer for 10s (--node-timeout)"})
	})
}

func TestAChildThatConnectsDuringAPauseBearsItsParentsSilence(t *testing.T) {
	grow(t, 0, 1, nil, func(w *world) {
		flush := w.root.Pause()
		flush()
		// A direct child gets no signs of life, and the launcher is not to lose it first.
		setup := wire.Setup{Remote: job.Remote{Timeout: time.Hour}}
		w.root.Grow(setup, []start.Route{{Host: "n0", Direct: true}}, 1)
		w.settle()

		w.agents[0].up.Watch(nodeTimeout)
		time.Sleep(3 * nodeTimeout)
		w.settle()
		w.equal("gone during the pause", w.root.Gone(), false)

		w.root.Resume()
		time.Sleep(3 * nodeTimeout)
		w.settle()
		w.equal("gone after it", w.root.Gone(), true)
	})
}

func TestAGoodbyeOrACloseIsNoFault(t *testing.T) {
	grow(t, 2, 2, nil, func(w *world) {
		w.sendUp(0, &wire.Message{Bye: true})
		w.equal("remaining", w.root.Remaining(), []string{"n1"})
		w.equal("gone", w.root.Gone(), false)

		w.root.Close()
		w.settle()
		w.equal("gone", w.root.Gone(), true)
		w.equal("faults", w.faults(), []string(nil))
	})
}

func TestNoChildIsStartedAfterAShutdown(t *testing.T) {
	grow(t, 0, 1, nil, func(w *world) {
		w.root.Broadcast(&wire.Message{Shutdown: &wire.Shutdown{}})
		w.root.Grow(w.setup(), []start.Route{{Host: "late"}}, 1)
		w.settle()

		w.equal("agents", len(w.agents), 0)
		w.equal("gone", w.root.Gone(), true)
		w.equal("faults", w.faults(), []string(nil))
	})
}

func TestAMessageBetweenAgentsTurnsAtTheirLowestCommonParent(t *testing.T) {
	seven(t, func(w *world) {
		fetch := &wire.Message{Fetch: &wire.Fetch{Asker: 4, Owner: 6}}
		w.sendUp(4, fetch)
		w.equal("what node 6 heard", w.agents[6].heard, []*wire.Message{fetch})
		w.equal("what the launcher heard", len(w.heard), 0)
	})
}

func TestReportsAndOutputArriveUnchanged(t *testing.T) {
	seven(t, func(w *world) {
		report := &wire.Message{Events: []job.Event{{Kind: job.Exited, Code: 3}}}
		w.sendUp(6, report)
		w.equal("heard", w.heard, []*wire.Message{report})

		// These are more than any window, so credit must come back.
		for range 40 {
			err := w.agents[0].up.SendChunk(link.Chunk{Stream: job.Stdout, Data: []byte("line\n")})
			w.equal("error", err, nil)
		}
		w.settle()
		w.equal("output", w.output, slices.Repeat([]string{"line\n"}, 40))
	})
}
