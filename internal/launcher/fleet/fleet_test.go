package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

const nodeTimeout = 10 * time.Second

// owner is a fleet's owner, and its method too.
type owner struct {
	starttest.Method
	t     *testing.T
	fleet *Fleet
	// begin, if set, is the work of the method's Start.
	begin  func(context.Context) error
	losses chan *job.Failure
	// log and agents are filled from any goroutine.
	log    chan string
	agents chan agent
	links  map[int]*wire.Link
	setups map[int]*wire.Setup
}

type agent struct {
	link  *wire.Link
	setup *wire.Setup
}

func (o *owner) Start(ctx context.Context, routes []start.Route) (start.Wave, error) {
	if o.begin == nil {
		return start.Wave{Routes: routes, Loss: o.losses}, nil
	}
	return start.Wave{Routes: routes}, o.begin(ctx)
}

func (o *owner) Close(_ context.Context, aftermath start.Aftermath) {
	o.log <- fmt.Sprintf("closed %+v", aftermath)
}

func (o *owner) NodeReady(time.Time) { o.log <- "ready" }
func (o *owner) Gone(time.Time)      { o.log <- "gone" }

func (o *owner) Message(_ time.Time, m *wire.Message) {
	o.log <- fmt.Sprint("request ", m.Request.Ticket)
}

func (o *owner) Fault(now time.Time, fault *wire.Fault) {
	o.log <- "fault: " + fault.Failure.Message
	o.fleet.States.Lose(now, fault.Lost, fault.Failure.Cause)
}

// serve plays an agent that gives signs of life and leaves when told to. The test sends all else.
func (o *owner) serve(_ start.Route, conn io.ReadWriteCloser) (fate string) {
	l := wire.New(conn, link.Options{Window: 2})
	l.KeepAlive(nodeTimeout)
	l.Start(wire.Handler{Closed: func(error) {}, Message: func(m *wire.Message) {
		switch {
		case m.Setup != nil:
			o.agents <- agent{l, m.Setup}
		case m.Survey != nil:
			o.log <- fmt.Sprint("survey ", m.Survey.Ticket)
		case m.Shutdown != nil:
			l.Send(&wire.Message{Bye: true})
		}
	}})
	l.Wait()
	return "its agent crashed"
}

// run starts a fleet with a fan-out of 1, of which node 0 is the launcher's own, on a made-up clock.
func run(t *testing.T, nodes int, begin func(context.Context) error, test func(*owner)) {
	runIdle(t, nodes, begin, func(o *owner) {
		o.fleet.WantAll(time.Now())
		o.settle()
		test(o)
	})
}

func runIdle(t *testing.T, nodes int, begin func(context.Context) error, test func(*owner)) {
	synctest.Test(t, func(t *testing.T) {
		o := &owner{t: t, begin: begin, losses: make(chan *job.Failure, 1), log: make(chan string, 100)}
		o.agents, o.links, o.setups = make(chan agent, nodes), map[int]*wire.Link{}, map[int]*wire.Setup{}
		o.Serve = o.serve

		var routes []start.Route
		for node := range nodes {
			routes = append(routes, start.Route{Node: node, Host: fmt.Sprint("n", node), Direct: node == 0})
		}
		setup := wire.Setup{Remote: job.Remote{FanOut: 1, Timeout: nodeTimeout}}
		o.fleet = New(Config{Method: o, Cluster: sched.OfRoutes(routes, job.SSH), Setup: setup, Owner: o})
		defer o.fleet.Close()
		test(o)
	})
}

func (o *owner) settle() {
	for synctest.Wait(); len(o.fleet.Inbox()) > 0; synctest.Wait() {
		o.fleet.Handle(time.Now(), <-o.fleet.Inbox())
	}
	for len(o.agents) > 0 {
		a := <-o.agents
		o.links[a.setup.Node], o.setups[a.setup.Node] = a.link, a.setup
	}
}

// expect checks what has happened since its last call.
func (o *owner) expect(want ...string) {
	o.t.Helper()
	o.settle()
	var got []string
	for len(o.log) > 0 {
		got = append(got, <-o.log)
	}
	if !slices.Equal(got, want) {
		o.t.Errorf("got %q, want %q", got, want)
	}
}

func (o *owner) ready(nodes ...int) {
	o.t.Helper()
	for _, node := range nodes {
		o.links[node].Send(&wire.Message{Ready: &wire.Ready{Node: node, Topology: wire.Pack(topo.Flat(topo.SetOf(0)))}})
		o.expect("ready")
	}
}

func (o *owner) ask() {
	o.fleet.Ask(time.Now(), wire.Survey{}, time.Second, func(answers map[int]*wire.Findings) {
		o.log <- fmt.Sprint("answers ", slices.Sorted(maps.Keys(answers)))
	})
}

func (o *owner) answer(node int, ticket uint64) {
	o.links[node].Send(&wire.Message{Findings: &wire.Findings{Node: node, Ticket: ticket}})
}

func (o *owner) tick() {
	time.Sleep(time.Until(o.fleet.Deadline()))
	o.fleet.Tick(time.Now())
}

// shape says who is below each of the launcher's children.
func (o *owner) shape() string {
	below := map[int][]string{}
	for node, setup := range o.setups {
		below[node] = nil
		for _, route := range setup.Below {
			below[node] = append(below[node], route.Host)
		}
	}
	return fmt.Sprint(below)
}

func TestTheLaunchersOwnNodeHasNoOtherBelowIt(t *testing.T) {
	run(t, 4, nil, func(o *owner) {
		got := fmt.Sprint(o.shape(), ", ", o.setups[1].Nodes, " ", o.setups[1].Traits.Way)
		if got != "map[0:[] 1:[n2 n3]], 4 in memory" {
			o.t.Errorf("got %s", got)
		}
	})
}

func TestNodesThatAreHandedBackAreTriedOneByOne(t *testing.T) {
	run(t, 4, nil, func(o *owner) {
		o.links[1].Send(&wire.Message{Unreachable: o.setups[1].Below})
		o.expect()
		if o.shape() != "map[0:[] 1:[n2 n3] 2:[] 3:[]]" {
			o.t.Errorf("got %s", o.shape())
		}
	})
}

func TestTheMethodIsClosedOnceAfterTheLastAgentHasGone(t *testing.T) {
	run(t, 2, nil, func(o *owner) {
		o.ready(0, 1)
		o.links[1].Send(&wire.Message{Request: &wire.Request{Ticket: 7}})
		o.expect("request 7")

		o.fleet.ShutDown(wire.Shutdown{})
		o.ask()
		o.expect("answers []", "closed {Lost:[] Silent:false}", "gone")
		o.fleet.Close()
		o.expect()
	})
}

func TestTheMethodLearnsWhichNodesWereLost(t *testing.T) {
	run(t, 2, nil, func(o *owner) {
		o.links[1].Close()
		o.expect("fault: lost n1: its agent crashed")

		o.fleet.ShutDown(wire.Shutdown{})
		o.expect("closed {Lost:[n1] Silent:false}", "gone")
	})
}

func TestAFleetThatIsAbandonedStillClosesItsMethod(t *testing.T) {
	run(t, 2, nil, func(o *owner) {
		o.fleet.Close()
		o.expect("closed {Lost:[] Silent:true}")
	})
}

func TestAMethodThatCannotStartIsAFault(t *testing.T) {
	fail := func(context.Context) error { return errors.New("no step") }
	run(t, 2, fail, func(o *owner) {
		o.expect("fault: no step")
		if len(o.links) != 0 {
			o.t.Errorf("%d agents were connected", len(o.links))
		}
	})
}

func TestAShutdownInterruptsTheStartWithNoFault(t *testing.T) {
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	run(t, 2, hang, func(o *owner) {
		o.fleet.ShutDown(wire.Shutdown{})
		o.expect("closed {Lost:[] Silent:false}", "gone")
	})
}

func TestALossThatNoLinkShowsIsAFault(t *testing.T) {
	run(t, 1, nil, func(o *owner) {
		o.losses <- job.Errorf("srun died")
		o.expect("fault: srun died")
	})
}

func TestANodeThatLivesButIsNeverReadyIsNamed(t *testing.T) {
	run(t, 2, nil, func(o *owner) {
		o.ask()
		o.expect("answers []")
		o.ready(0)

		for range deadlines.Ticks {
			o.tick()
		}
		o.expect("fault: tutti's agent on n1 did not become ready (--node-timeout)")
	})
}

func TestASurveyEndsWithItsLastAnswerOrAtItsLimit(t *testing.T) {
	run(t, 2, nil, func(o *owner) {
		o.ready(0, 1)
		o.ask()
		o.expect("survey 1", "survey 1")
		o.ask()
		o.expect("survey 2", "survey 2")

		o.answer(1, 1)
		o.answer(0, 2)
		o.expect()
		o.answer(1, 2)
		o.expect("answers [0 1]")

		o.tick()
		o.answer(0, 1)
		o.expect("answers [1]")
	})
}

func TestASurveyDoesNotWaitForALostNode(t *testing.T) {
	run(t, 2, nil, func(o *owner) {
		o.ready(0, 1)
		o.links[1].Close()
		o.expect("fault: lost n1: its agent crashed")

		o.ask()
		o.expect("survey 1")
		o.answer(0, 1)
		o.expect("answers [0]")
	})
}

func TestASurveyDoesNotOutlastTheAgents(t *testing.T) {
	run(t, 2, nil, func(o *owner) {
		o.ready(0, 1)
		o.ask()
		o.expect("survey 1", "survey 1")
		o.answer(0, 1)
		o.expect()

		o.fleet.ShutDown(wire.Shutdown{})
		o.expect("answers [0]", "closed {Lost:[] Silent:false}", "gone")
	})
}

func TestOnlyWantedNodesGetAgents(t *testing.T) {
	runIdle(t, 5, nil, func(o *owner) {
		o.fleet.Want(time.Now(), []int{1})
		o.expect()
		o.ready(1)
		o.fleet.Want(time.Now(), []int{4, 1, 3})
		o.expect()

		if o.shape() != "map[1:[] 3:[n4]]" || o.setups[3].Nodes != 5 {
			o.t.Errorf("got %s of %d nodes", o.shape(), o.setups[3].Nodes)
		}
	})
}

func TestANodeThatIsNotNeededFailsQuietly(t *testing.T) {
	runIdle(t, 3, nil, func(o *owner) {
		_ = o.fleet.States.Need([]int{0})
		o.fleet.Want(time.Now(), []int{0, 1})
		o.expect()
		o.fleet.Want(time.Now(), []int{2})
		o.expect()

		o.links[1].Close()
		o.expect("ready")
		o.links[2].Send(&wire.Message{Fault: &wire.Fault{Node: 2, Failure: job.Errorf("its disk is full")}})
		o.expect("ready")
		o.links[0].Close()
		o.expect("fault: lost n0: its agent crashed")

		got := o.fleet.States.Need([]int{2})
		if got == nil || got.Message != "its disk is full" {
			o.t.Errorf("got %v", got)
		}
	})
}

func TestASurveyDoesNotWaitForALateNode(t *testing.T) {
	runIdle(t, 2, nil, func(o *owner) {
		o.fleet.Want(time.Now(), []int{0})
		o.expect()
		o.ready(0)
		o.ask()
		o.expect("survey 1")

		o.fleet.Want(time.Now(), []int{1})
		o.expect()
		o.ready(1)
		o.answer(0, 1)
		o.expect("answers [0]")
	})
}
