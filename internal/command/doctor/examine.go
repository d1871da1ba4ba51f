package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/hw/slingshot"
	"tutti/internal/job"
	"tutti/internal/launcher/fleet"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

const (
	// checkLimit is the time that agents get for their checks, and wayBack is added to it.
	checkLimit, wayBack = 30 * time.Second, 2 * time.Second
	// leaveLimit is the time that they get to leave.
	leaveLimit = 15 * time.Second
)

// examination starts the agents of a launch, has them check their nodes, and starts no rank.
type examination struct {
	Options
	fleet *fleet.Fleet
	hosts []string
	// byNode holds each node's findings, and overall those about the nodes together.
	byNode  [][]diagnosis.Finding
	overall []diagnosis.Finding
	// mpi is the first node's library, and program the executable that led to it.
	mpi, program string
	library      mpilib.Library
	// failure is why the examination could not be completed.
	failure *job.Failure

	// leaveBy is set once the agents have been told to leave.
	leaveBy time.Time
	gone    bool
}

func examine(ctx context.Context, options Options) *examination {
	command := options.Command
	e := &examination{Options: options, hosts: options.Cluster.Names()}
	e.byNode = make([][]diagnosis.Finding, len(e.hosts))
	e.fleet = fleet.New(fleet.Config{
		Method: options.Method, Cluster: options.Cluster, Owner: e,
		Chunk: func(_ link.Chunk, release func()) { release() },
		Setup: wire.Setup{
			Remote: command.Remote, Settings: command.Settings, State: command.State, Spec: command.Spec, Describe: true,
		},
	})

	e.fleet.WantAll(time.Now())
	e.loop(ctx)
	e.fleet.Close()
	if e.failure == nil {
		e.overall = e.slingshotFindings(ctx)
	}
	return e
}

func (e *examination) loop(ctx context.Context) {
	interrupted := ctx.Done()
	for !e.gone {
		var due <-chan time.Time
		if next := deadlines.Earliest(e.fleet.Deadline(), e.leaveBy); !next.IsZero() {
			due = time.After(time.Until(next))
		}

		select {
		case input := <-e.fleet.Inbox():
			e.fleet.Handle(time.Now(), input)
		case <-interrupted:
			interrupted = nil
			e.end(job.AsFailure(context.Cause(ctx)))
		case now := <-due:
			e.gone = !e.leaveBy.IsZero() && !now.Before(e.leaveBy)
			e.fleet.Tick(now)
		}
	}
}

// end has the agents leave. failure is nil if all checks have been made.
func (e *examination) end(failure *job.Failure) {
	e.failure = cmp.Or(e.failure, failure)
	if e.leaveBy.IsZero() {
		e.leaveBy = time.Now().Add(leaveLimit)
		e.fleet.ShutDown(wire.Shutdown{Failed: failure != nil})
	}
}

// Gone ends the loop.
func (e *examination) Gone(time.Time) { e.gone = true }

// Message can only be of ranks, and there are none.
func (e *examination) Message(time.Time, *wire.Message) {}

// Fault makes a finding of a node that cannot start by itself, and starts those that were to be below it.
func (e *examination) Fault(now time.Time, fault *wire.Fault) {
	alone := fault.Failure.Cause == job.CauseNodeStart && len(fault.Lost) > 0 && !e.Method.Traits().Whole
	if !alone || !e.leaveBy.IsZero() {
		e.fleet.States.Lose(now, fault.Lost, fault.Failure.Cause)
		e.end(fault.Failure)
		return
	}

	e.byNode[fault.Node] = []diagnosis.Finding{agentFinding(fault.Failure)}
	e.fleet.States.Lose(now, []int{fault.Node}, fault.Failure.Cause)
	e.fleet.Grow(slices.DeleteFunc(slices.Clone(e.Cluster.Routes), func(route start.Route) bool {
		return route.Node == fault.Node || !slices.Contains(fault.Lost, route.Node)
	}))
	e.NodeReady(now)
}

// agentFinding is the finding for a failure to start or keep agents.
func agentFinding(failure *job.Failure) diagnosis.Finding {
	fix := cmp.Or(failure.Advice, "the other checks need an agent on every node; repair this one or leave it out")
	return diagnosis.Finding{Check: "agent", Level: diagnosis.Faulty, Message: failure.Message, Fix: fix}
}

// NodeReady begins the checks once no node is awaited.
func (e *examination) NodeReady(now time.Time) {
	if awaited, _ := e.fleet.States.Count(); awaited > 0 || !e.leaveBy.IsZero() {
		return
	}

	var started []int
	lost := e.fleet.States.IsLost()
	for _, route := range e.Cluster.Routes {
		way := e.Method.Traits().Way
		if route.Direct {
			way = "on this machine"
		}
		if !lost(route.Node) {
			started = append(started, route.Node)
			e.byNode[route.Node] = []diagnosis.Finding{{Check: "agent", Level: diagnosis.OK, Message: "started " + way}}
		}
	}
	if len(started) == 0 {
		e.end(nil)
		return
	}

	e.ask(now, started, wire.Survey{Checkup: true, NoProgram: e.NoProgram}, func(answers map[int]*wire.Findings) {
		e.mpi, e.program = answers[started[0]].MPI, answers[started[0]].Program
		e.library = answers[started[0]].Library
		var dial wire.Survey
		for _, node := range started {
			dial.Dial = append(dial.Dial, answers[node].Beacon)
		}
		e.ask(time.Now(), started, dial, func(map[int]*wire.Findings) { e.end(nil) })
	})
}

// ask adds the nodes' findings, and calls next if all have answered.
func (e *examination) ask(now time.Time, nodes []int, question wire.Survey, next func(map[int]*wire.Findings)) {
	question.Limit = checkLimit
	e.fleet.Ask(now, question, checkLimit+wayBack, func(answers map[int]*wire.Findings) {
		for _, node := range nodes {
			if answers[node] == nil {
				e.end(job.Errorf("%s did not finish its checks", e.hosts[node]).
					Advise("look there for a file system that hangs"))
				return
			}
			e.byNode[node] = append(e.byNode[node], answers[node].Checks...)
		}
		next(answers)
	})
}

func (e *examination) slingshotFindings(ctx context.Context) []diagnosis.Finding {
	lost, _ := e.fleet.States.Lost()
	f := slingshot.Fabric{
		Hosts: e.hosts, States: e.fleet.States.Slingshot, JobVNI: e.Command.Settings.Slingshot.JobVNI,
		Sources: e.Cluster.NodeRules.VNISources,
	}
	found := f.Findings(len(lost) == 0)

	allocation := e.Cluster.Allocation
	if len(found) == 0 || allocation == nil {
		return found
	}
	config := start.Config{Processes: e.Processes, Env: e.Command.Spec.Env}
	return append(found, allocation.Scheduler.SlingshotFindings(ctx, config)...)
}
