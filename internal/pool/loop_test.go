package pool

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tutti/internal/agent/node"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
	"tutti/internal/launcher"
	"tutti/internal/launcher/spawn"
	poolclient "tutti/internal/pool/client"
	"tutti/internal/pool/daemon"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/tree"
	"tutti/internal/tree/wire"
)

// These tests run the pool's loop, its daemons and its clients in this process. Only nodes and agents are played.

// playedNode has two cores.
type playedNode struct {
	// link is the daemon's, whose closing stands for the node's death.
	link    chan io.Closer
	cleaned atomic.Bool
}

func (*playedNode) Prepare(setup *wire.Setup, _ node.Step) (*wire.Ready, error) {
	return &wire.Ready{Node: setup.Node, Hostname: setup.Host, Topology: wire.Pack(topo.Flat(topo.SetOf(0, 1)))}, nil
}

func (*playedNode) RemoveDeadLaunches() {}

func (n *playedNode) Clean(context.Context, *wire.Setup, node.Step) { n.cleaned.Store(true) }

// playedAgent echoes its link. Once that is cut off, its processes last until the test closes gone.
type playedAgent struct{ cutOff, gone chan struct{} }

// testPool has the nodes a and b.
type testPool struct {
	*Pool
	t *testing.T
	// ctx only tells a hang from a slow machine.
	ctx      context.Context
	nodes    [2]playedNode
	agents   chan playedAgent
	warnings chan string
}

func openTestPool(t *testing.T, changes ...func(*Options)) *testPool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	p := &testPool{t: t, ctx: ctx, agents: make(chan playedAgent, 8), warnings: make(chan string, 8)}
	for i := range p.nodes {
		p.nodes[i].link = make(chan io.Closer, 1)
	}

	options := Options{
		Cluster: sched.OfRoutes([]start.Route{{Node: 0, Host: "a"}, {Node: 1, Host: "b"}}, job.SSH),
		Method:  starttest.Method{Serve: p.serveDaemon},
		Warn:    func(lines ...string) { p.warnings <- strings.Join(lines, "; ") },
	}
	options.Command.Remote.Timeout, options.Command.Grace = time.Hour, time.Hour
	for _, change := range changes {
		change(&options)
	}

	var err error
	p.Pool, err = Open(ctx, options)
	p.must(err)
	t.Cleanup(func() { p.Close(ctx) })
	return p
}

func (p *testPool) serveDaemon(route start.Route, conn io.ReadWriteCloser) string {
	p.nodes[route.Node].link <- conn
	guests := func(wire.Guest, <-chan syscall.Signal) start.Method { return starttest.Method{Serve: p.serveAgent} }
	_ = daemon.Serve(conn, daemon.Options{Node: &p.nodes[route.Node], Guests: guests})
	return "its power failed"
}

func (p *testPool) serveAgent(_ start.Route, conn io.ReadWriteCloser) string {
	agent := playedAgent{make(chan struct{}), make(chan struct{})}
	p.agents <- agent
	_, _ = io.Copy(conn, conn)
	close(agent.cutOff)

	select {
	case <-agent.gone:
	case <-p.ctx.Done():
	}
	return ""
}

func (p *testPool) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func receive[T any](p *testPool, from <-chan T, what string) (value T) {
	p.t.Helper()
	select {
	case value = <-from:
	case <-p.ctx.Done():
		p.t.Fatalf("got nothing, want %s", what)
	}
	return value
}

func (p *testPool) trySubmit(ranks int) (*poolclient.Client, error) {
	demand := leasing.Demand{Needs: []leasing.Need{{Ranks: ranks}}}
	return poolclient.Submit(p.ctx, p.Address(), wire.Submission{Demand: demand}, wire.Guest{})
}

// queue returns a job that is in the queue, or has left it already.
func (p *testPool) queue(ranks int) *poolclient.Client {
	p.t.Helper()
	c, err := p.trySubmit(ranks)
	p.must(err)
	p.t.Cleanup(c.Leave)
	return c
}

// await returns the first node of a job's lease.
func (p *testPool) await(c *poolclient.Client) int {
	p.t.Helper()
	lease, err := c.Await(p.ctx)
	p.must(err)
	return lease.Parts[0][0].Node
}

// startAgent returns once bytes have passed to an agent and back.
func (p *testPool) startAgent(c *poolclient.Client, node int) (start.Conn, playedAgent) {
	p.t.Helper()
	conn, err := poolclient.Method{Client: c}.Connect(p.ctx, start.Route{Node: node})
	p.must(err)
	context.AfterFunc(p.ctx, func() { _ = conn.Close() })

	_, err = io.WriteString(conn, "hello")
	p.must(err)
	echo, err := io.ReadAll(io.LimitReader(conn, 5))
	if string(echo) != "hello" {
		p.t.Fatalf("got the echo %q and %v, want hello", echo, err)
	}
	return conn, receive(p, p.agents, "an agent")
}

func (p *testPool) wantStatus(want string) {
	p.t.Helper()
	text := p.Steering().Overview(p.ctx, diagnosis.Question{}).Text(diagnosis.Origin{}, diagnosis.Question{})
	got, _, _ := strings.Cut(text, "\n")
	if got != "pool 0: "+want {
		p.t.Errorf("got %q, want %q", got, want)
	}
}

func (p *testPool) wantError(err error, want string) {
	p.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		p.t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestJobsWaitForCoresAndGetThemInTurn(t *testing.T) {
	p := openTestPool(t)
	first, second, third := p.queue(4), p.queue(3), p.queue(4)
	p.await(first)
	p.wantStatus("1 running, 2 waiting, 0 of 4 cores idle on 2 nodes")

	first.Leave()
	p.await(second)
	p.wantStatus("1 running, 1 waiting, 1 of 4 cores idle on 2 nodes")

	second.Leave()
	p.await(third)
	_, err := p.trySubmit(5)
	p.wantError(err, "5 ranks")
}

func TestAJobThatLeavesTheQueueHoldsUpNoOther(t *testing.T) {
	p := openTestPool(t)
	running, quitter, last := p.queue(4), p.queue(4), p.queue(4)
	quitter.Leave()
	running.Leave()

	p.await(last)
	p.wantStatus("1 running, 0 waiting, 0 of 4 cores idle on 2 nodes")
}

func TestADeadClientsCoresAreFreeOnlyOnceItsProcessesAreGone(t *testing.T) {
	p := openTestPool(t)
	dying, next := p.queue(4), p.queue(4)
	_, agent := p.startAgent(dying, p.await(dying))

	dying.Leave()
	receive(p, agent.cutOff, "the end of the agent's link")
	p.wantStatus("1 running, 1 waiting, 0 of 4 cores idle on 2 nodes")

	close(agent.gone)
	p.await(next)
}

func TestALostDaemonCostsOnlyItsOwnNode(t *testing.T) {
	p := openTestPool(t)
	victim, bystander, large := p.queue(2), p.queue(2), p.queue(4)
	lost, left := p.await(victim), p.await(bystander)
	conn, agent := p.startAgent(victim, lost)
	close(agent.gone)

	_ = receive(p, p.nodes[lost].link, "a daemon").Close()
	late, err := poolclient.Method{Client: victim}.Connect(p.ctx, start.Route{Node: lost})
	p.must(err)
	defer late.Close()
	for _, conn := range []start.Conn{conn, late} {
		if fate := conn.End(p.ctx); fate != "its power failed" {
			t.Errorf("got the fate %q, want the node's own", fate)
		}
	}

	want := "warning: lost " + "ab"[lost:lost+1] + ": its power failed; the pool goes on with 2 cores"
	if got := receive(p, p.warnings, "a warning"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err = large.Await(p.ctx)
	p.wantError(err, "4 ranks")
	_, agent = p.startAgent(bystander, left)
	close(agent.gone)
	if failure := p.Exhausted(); failure != nil {
		t.Errorf("got %v, want a pool that still has a node", failure)
	}

	_ = receive(p, p.nodes[left].link, "a daemon").Close()
	receive(p, p.warnings, "a warning")
	if p.Exhausted() == nil {
		t.Error("got a pool that goes on, want one that has no node left")
	}
}

// ask plays the part of one attempt's launcher in a request to the name service.
func (p *testPool) ask(c *poolclient.Client, operation exchange.Operation, key string) exchange.Answer {
	p.t.Helper()
	names := poolclient.Names{Client: c}
	request := exchange.Request{Operation: operation, Names: []exchange.Name{{Key: key}}}
	request.From.Job = job.First
	outline := wire.Outline{Job: job.First, Layout: job.LayoutOf([]int{0})}
	names.Ask(spawn.Share{Request: wire.Request{Request: request}, Outlines: []wire.Outline{outline}})

	var answer *wire.Answer
	recipients := launcher.Recipients{
		Tree: tree.New(tree.Config{Self: tree.Root}), Hosts: []string{"a", "b"},
		Answer: func(given wire.Answer) { answer = &given },
	}
	for answer == nil {
		receive(p, names.Deliveries(), "an answer").To(recipients)
	}
	return answer.Answer
}

func TestARestartIsToldAgainOfTheJobsThatItConnectsTo(t *testing.T) {
	const port = "1.0:7:accept"
	p := openTestPool(t)
	server, restarted := p.queue(1), p.queue(1)
	p.ask(server, exchange.Publish, port)

	first, repeated := p.ask(restarted, exchange.Lookup, port), p.ask(restarted, exchange.Lookup, port)
	poolclient.Method{Client: restarted}.Close(p.ctx, start.Aftermath{})
	second := p.ask(restarted, exchange.Lookup, port)
	if first.Job < wire.FirstGuest || repeated.Job != 0 || second.Job != first.Job {
		t.Errorf("got the new jobs %d, %d and %d, want the server's once in each attempt",
			first.Job, repeated.Job, second.Job)
	}
}

func TestARestartKeepsItsCoresButNotItsNames(t *testing.T) {
	p := openTestPool(t)
	restarted := p.queue(4)
	p.queue(1)
	p.ask(restarted, exchange.Publish, "service")
	before := p.ask(restarted, exchange.Lookup, "service")

	poolclient.Method{Client: restarted}.Close(p.ctx, start.Aftermath{})
	after := p.ask(restarted, exchange.Lookup, "service")
	if len(before.Names) != 1 || len(after.Names) != 0 {
		t.Errorf("got %+v and then %+v, want the name and then none", before, after)
	}
	p.wantStatus("1 running, 1 waiting, 0 of 4 cores idle on 2 nodes")
}

func (p *testPool) closeInBackground(ctx context.Context) <-chan struct{} {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		p.Close(ctx)
	}()
	return closed
}

func (p *testPool) wantCleaned(want bool) {
	p.t.Helper()
	for i := range p.nodes {
		if got := p.nodes[i].cleaned.Load(); got != want {
			p.t.Errorf("node %d: got cleaned = %v, want %v", i, got, want)
		}
	}
}

func TestShutdownRefusesWaitingJobsAndStopsRunningOnesBeforeTheDaemons(t *testing.T) {
	p := openTestPool(t)
	running, waiting := p.queue(4), p.queue(1)
	_, agent := p.startAgent(running, p.await(running))
	close(agent.gone)

	closed := p.closeInBackground(p.ctx)
	_, err := waiting.Await(p.ctx)
	p.wantError(err, "the pool has ended")
	_, err = p.trySubmit(1)
	p.wantError(err, "the pool has ended")
	if notice := receive(p, running.Signals(), "SIGTERM"); notice.Signal != syscall.SIGTERM {
		t.Errorf("got %v, want SIGTERM", notice.Signal)
	}
	p.wantCleaned(false)

	waiting.Leave()
	running.Leave()
	receive(p, closed, "the end of the pool")
	p.wantCleaned(true)
}

func TestAHurriedShutdownCutsOffAJobThatDoesNotLeave(t *testing.T) {
	p := openTestPool(t)
	stubborn := p.queue(4)
	_, agent := p.startAgent(stubborn, p.await(stubborn))

	hurried, hurry := context.WithCancel(p.ctx)
	closed := p.closeInBackground(hurried)
	receive(p, stubborn.Signals(), "SIGTERM")
	hurry()

	receive(p, agent.cutOff, "the end of the agent's link")
	close(agent.gone)
	receive(p, closed, "the end of the pool")
	p.wantCleaned(true)
}
