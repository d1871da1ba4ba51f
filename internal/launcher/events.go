package launcher

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/launcher/console"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/verdict"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// Fault takes a failure that an agent or the start method has met.
func (l *launcher) Fault(now time.Time, fault *wire.Fault) {
	if fault.RanksGone {
		l.emptied = append(l.emptied, fault.Node)
	}

	switch {
	case fault.Signal != 0:
		l.core.Cancel(now, fault.Signal, false, fault.Failure)
	case fault.Job > job.First:
		l.dynamic.SpawnFailed(fault.Job, fault.Failure)
	case fault.Failure.OutOfSteps && l.options.Stepless != nil && !l.growth.begun && !l.core.Ending():
		l.beginWithoutSteps(now)
	case len(fault.Lost) > 0:
		l.nodesLost(now, fault)
	default:
		l.core.Fail(now, fault.Failure)
	}
}

func (l *launcher) nodesLost(now time.Time, fault *wire.Fault) {
	l.lost = append(l.lost, fault.Node) // the others were only reached through it
	below := slices.DeleteFunc(slices.Clone(fault.Lost), func(node int) bool { return node == fault.Node })
	l.cutoffs = append(l.cutoffs, restart.Cutoff{At: now, Node: fault.Node, Below: below})

	l.fleet.States.Lose(now, fault.Lost, fault.Failure.Cause)
	outlived := l.core.Outlive(now, fault.Lost, fault.Failure)
	if outlived {
		l.fleet.States.Forgo(now, fault.Lost, fault.Failure)
		l.NodeReady(now)
	} else {
		l.core.NodesLost(now, fault.Lost, fault.Failure)
	}

	l.messages.Abandon(l.fleet.States.IsLost())
	l.fleet.Tree.Broadcast(&wire.Message{Dead: &wire.Dead{Nodes: fault.Lost}})
}

// Message takes what concerns the ranks.
func (l *launcher) Message(now time.Time, m *wire.Message) {
	switch {
	case m.Request != nil:
		l.dynamic.Request(now, m.Request)
	case m.StepSignal != 0:
		l.stepSignalled(now, m.StepSignal)
	case m.Part != nil, m.Fetch != nil:
		l.options.Names.Relay(m.Part, m.Fetch)
	case m.Crash != nil:
		l.crashes.add(m.Crash)
	case m.Digest != nil:
		l.summary.digest.Merge(m.Digest)
	case m.Warning != "":
		l.messages.warn([]string{m.Warning})
	case m.Lingering != nil:
		l.core.Lingering(m.Lingering.Node, !m.Lingering.Over)
	case m.StdinTaken > 0:
		l.series.stdin.Taken(m.StdinTaken)
	case m.Changed:
		l.core.Active(now)
	case m.Inquiry != nil:
		l.answer(now, m.Inquiry.Question, func(overview *diagnosis.Overview) {
			reply := wire.Reply{Node: m.Inquiry.Node, Ticket: m.Inquiry.Ticket, Overview: overview}
			l.fleet.Tree.Forward(&wire.Message{Reply: &reply})
		})
	case m.Continuation != nil:
		l.putChunk(*m.Continuation, func() {})
	}
	for _, event := range m.Events {
		l.settleBreakIn(event)
		l.core.Handle(now, l.markReflex(event))
		l.deadlock.follow(now, event)
		l.summary.follow(event)
		if event.Footprint != nil {
			l.series.usage = l.series.usage.Plus(event.Footprint.Usage)
		}
		if event.Kind == job.Joined {
			l.startUp.progressed(now)
		}
	}
}

// Gone follows the last agent.
func (l *launcher) Gone(now time.Time) { l.core.AgentsGone(now) }

func (l *launcher) handle(now time.Time, e event) {
	switch {
	case e.console != nil:
		l.fromConsole(now, e.console)
	case e.planned != nil:
		l.begin(now, e.planned)
	case e.placed != nil:
		l.reservations.pending = e.placed.reservation
		l.dynamic.Placed(now, e.placed.plan, e.placed.err)
	case e.whereabouts != nil:
		l.launchesCollected(now, *e.whereabouts)
	case e.eviction.Kind != "":
		l.core.Inquired(now, e.eviction)
	default:
		l.core.Fail(now, e.failure)
	}
}

func (l *launcher) fromConsole(now time.Time, e console.Event) {
	switch e := e.(type) {
	case console.Written:
		written := wire.Written{Node: e.Chunk.Node, Proc: e.Chunk.Proc, Stream: e.Chunk.Stream}
		l.fleet.Tree.Forward(&wire.Message{Written: &written})
	case console.Failed:
		l.core.Fail(now, e.Failure)
	case console.Noticed:
		l.noticed(now, e)
	case console.Drained:
		l.core.Drained(now)
	case console.Flushed:
		l.core.Flushed()
	}
}

// suspicion is a symptom that waits for the news of a death, which would explain it.
type suspicion struct {
	symptom mpilib.Symptom
	until   time.Time
}

func (l *launcher) noticed(now time.Time, e console.Noticed) {
	const deathLimit = time.Second
	switch {
	case !l.core.HasJoined(e.Proc):
	case e.Symptom.FollowsDeath:
		l.suspicion = suspicion{e.Symptom, now.Add(deathLimit)}
	// Libraries report a refusal of tutti's own in the same words as one of theirs.
	case e.Symptom.Hangs || !l.dynamic.HasRefusedASpawn():
		l.messages.sayOnce(e.Symptom.Cause, e.Symptom.Cure)
	}
}

func (l *launcher) settleSuspicion(now time.Time) {
	s := l.suspicion
	if s.until.IsZero() || now.Before(s.until) {
		return
	}
	l.suspicion = suspicion{}
	if !l.core.HasLosses() {
		l.messages.sayOnce(s.symptom.Cause, s.symptom.Cure)
		l.deadlock.connectionFailed(now)
	}
}

// cancelled takes a cause that is a failure as it is.
func (l *launcher) cancelled(now time.Time, cause error) {
	failure, isWorded := errors.AsType[*job.Failure](cause)
	if !isWorded {
		failure = job.Errorf("the launch was cancelled: %v", cause)
		failure.Cause, failure.Status = job.CauseCancelled, job.StatusSignal+int(syscall.SIGTERM)
	}
	l.core.Cancel(now, syscall.SIGTERM, false, failure)
}

const (
	// askLimit is the time that agents get for a question, stacksLimit that for stacks, and wayBack is added to each.
	askLimit    = 5 * time.Second
	stacksLimit = 45 * time.Second
	wayBack     = 2 * time.Second
)

func (l *launcher) answer(now time.Time, question diagnosis.Question, reply func(*diagnosis.Overview)) {
	survey := wire.Survey{
		States: true, Stacks: question.Stacks, Usage: question.Usage, Live: question.Live, Limit: askLimit,
	}
	if question.Stacks {
		survey.Limit = stacksLimit
	}
	l.fleet.Ask(now, survey, survey.Limit+wayBack, func(answers map[int]*wire.Findings) {
		reply(l.snapshot(answers).Overview(question))
	})
}

func (l *launcher) snapshot(answers map[int]*wire.Findings) verdict.Snapshot {
	return verdict.Snapshot{
		Origin: l.options.Origin, Command: l.command.Spec.Apps[0].Argv, Age: time.Since(l.series.began),
		Hosts: l.options.Cluster.Names(), Awaited: l.fleet.States.Awaited(),
		Ranks: l.core.Ranks(), Answers: answers, Running: l.dynamic.IsRunning, Over: l.dynamic.Over(),
		MeetsUnseen: l.command.Settings.Framework != "" || l.dynamic.HasLaunchFile(),
	}
}

// watchStartUp tells the user what a slow start is waiting for.
func (l *launcher) watchStartUp(now time.Time) {
	redraw, stalled := l.startUp.tick(now)
	if l.core.Ending() {
		return
	}

	awaited, all := l.fleet.States.Count()
	if redraw && !l.growth.begun && awaited > 0 && all > 1 && l.messages.width() > 0 {
		l.messages.Progress(verdict.Progress(all-awaited, all))
		l.startUp.drawn(now)
	}
	if !stalled {
		return
	}
	if line := l.snapshot(nil).Stall(); line != "" {
		l.messages.say(line)
		l.startUp.told()
	}
}

// putChunk gives output to the console, unless the caller has asked for it. It runs on a link's goroutine.
func (l *launcher) putChunk(chunk link.Chunk, release func()) {
	isDiverted := l.options.FirstStdout != nil && chunk.Proc.Job == job.First && chunk.Stream == job.Stdout
	if !isDiverted {
		l.messages.Put(chunk, release)
		return
	}

	l.options.FirstStdout(chunk.Data)
	release()
	if chunk.Partial() {
		go l.tasks.post(event{console: console.Written{Chunk: chunk}}) // The loop itself may be the caller.
	}
}
