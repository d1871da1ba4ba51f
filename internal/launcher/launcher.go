// Package launcher runs one launch. Its loop gives events to the cores and carries out their actions, and never blocks.
//
// It touches no signal handler, standard stream, environment or exit of its process, so several can run at once.
package launcher

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/launcher/console"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/fleet"
	"tutti/internal/launcher/neighbours"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/spawn"
	"tutti/internal/launcher/verdict"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sched"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/output"
	"tutti/internal/tree/wire"
)

// Options are a launch's ties to the world. Only Cluster and Method must be set.
type Options struct {
	Cluster *sched.Cluster
	Method  start.Method
	// Stepless, if set, takes the place of both once the scheduler refuses the job any further step.
	Stepless *Fallback

	// Stdin is forwarded to the ranks that cannot have the descriptor itself.
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Messages, if set, gets tutti's own words in the place of Stderr.
	Messages io.Writer
	// FirstStdout, if set, gets the first job's stdout as it is, in the place of Stdout. It must not block.
	FirstStdout func([]byte)
	// Together means that Stdout and Stderr lead to one place.
	Together bool
	Terminal Terminal
	// StreamFiles, if set, means that the scheduler may kill this process before the ranks. Agents then write to
	// those files.
	StreamFiles *sched.StreamFiles
	// Written, if set, is shared by all launches of a job that is retried.
	Written *output.History

	// Allocator and Names are for a launch that shares its nodes with others. By default it keeps to itself.
	Allocator Allocator
	Names     NameService
	// Script is set if the job is a pool's script.
	Script Script
	// Ledger, if set, shows the user's other launches, and shows them this one.
	Ledger *neighbours.Ledger

	// Withdrawn, if set, lists the hosts that the scheduler has taken back from the allocation.
	Withdrawn func(context.Context) []string

	// Origin is the process, as its user is told of it.
	Origin diagnosis.Origin

	// Measure has the result say what the ranks have used, as a report would.
	Measure bool

	// Scheduled means that a batch system may signal agents and ranks by itself.
	Scheduled bool

	Signals   <-chan Signal
	Questions <-chan Question
}

// Fallback is another way to reach the same nodes.
type Fallback struct {
	Cluster *sched.Cluster
	Method  start.Method
}

// Terminal is what is known of the user's.
type Terminal struct {
	// Size is that of Stdout, if that is a terminal, and ErrorSize that of Stderr.
	Size, ErrorSize *wire.WindowSize
	// Group is the process group that a rank must join to read Stdin, or 0.
	Group int
	// Typed means that Stdin is the terminal at which the user presses Ctrl-C. In a pool that has no Group.
	Typed bool
	// Width, if set, gives the columns of Stderr now, or 0 if that is no terminal.
	Width func() int
}

// Question asks where the ranks are. Answer must have room for one value, which a launch that ends first never sends.
type Question struct {
	diagnosis.Question
	Answer chan<- *diagnosis.Overview
}

// Result is how a launch ended. Any failure has been explained.
type Result = verdict.Outcome

type launcher struct {
	command  job.Command
	options  Options
	core     *control.Core
	dynamic  *spawn.Core
	fleet    *fleet.Fleet
	messages *messages
	tasks    *tasks
	startUp  startUp
	growth   growth
	series   *series
	// lost lists the nodes that have failed.
	lost []int
	// cutoffs lists the losses, and emptied the nodes whose ranks are known to be gone.
	cutoffs      []restart.Cutoff
	emptied      []int
	reservations reservations
	recipients   Recipients
	crashes      crashes
	suspicion    suspicion
	deadlock     deadlock
	// suspended means that the scheduler has stopped the agents, as they have said just before.
	suspended bool
	signals   *signals.Launcher
	phases    verdict.Phases
	summary   summary
	// profile is set at the end, under --summary.
	profile *verdict.Profile
	// verdict is its text, once it has been given.
	verdict string
	// exit is set by the last action.
	exit *control.Result
}

// Run runs a job to its end. When ctx ends, the job is stopped as by SIGTERM.
//
// It leaves no goroutine, descriptor or child, unless a signal or the time limit has made it give up on one that is
// stuck: in a writer, or in a file system.
func Run(ctx context.Context, command job.Command, options Options) Result {
	options.Allocator = cmp.Or(options.Allocator, Allocator(ownNodes{}))
	options.Names = cmp.Or(options.Names, NameService(ownNames{}))

	s := newSeries(command, options)
	defer s.files.Release()
	return s.run(ctx)
}

func newLauncher(s *series, began time.Time) *launcher {
	command, options := s.command, s.options
	l := &launcher{command: command, options: options, series: s, tasks: newTasks(),
		phases: verdict.Phases{Began: began}}
	l.core = control.New(s.began, control.Config{
		Hosts: options.Cluster.Names(), Timeout: command.Timeout, Grace: command.Grace,
		NodeTimeout: command.Remote.Timeout, GraceStated: command.Signals.GraceStated, Debug: command.Settings.Debug,
		KeepGoing: command.KeepGoing, Tolerant: command.Settings.Tolerant, Strictness: command.Strictness,
		Remember:  command.Report != "" || command.ShowExits,
		Scheduler: cmp.Or(options.Method.Traits().Scheduler, options.Origin.Scheduler),
		Lenient:   options.Method.Traits().Lenient,
	})
	l.signals = signals.NewLauncher(command.Signals, options.Method.Traits().Signalled)
	l.messages = newMessages(command, options, s.files, func(e console.Event) { l.tasks.post(event{console: e}) })
	l.startUp = newStartUp(began, command.Quiet)
	l.reservations = reservations{allocator: options.Allocator, held: map[job.ID]Reservation{}}

	l.fleet = fleet.New(fleet.Config{
		Method: options.Method, Cluster: options.Cluster, Owner: l, Chunk: l.putChunk,
		Setup: wire.Setup{
			Remote: command.Remote, Settings: command.Settings, State: command.State, Spec: command.Spec.Unplaced(),
			Signals: command.Signals, Grace: command.Grace, Strictness: command.Strictness,
			Witness:       options.Scheduled && !options.Method.Traits().AgentsAreSignalled(),
			Describe:      command.DryRun || command.ShowBindings,
			Record:        command.Report != "" || options.Measure,
			TerminalGroup: options.Terminal.Group, Terminal: options.Terminal.Size,
			ErrorTerminal: ranksErrorTerminal(command, options), Origin: options.Origin, Restarts: len(s.Attempts),
		},
	})
	l.dynamic = spawn.New(spawn.Config{
		Ranks: l.core, Nodes: l.fleet.States, Namer: mpilib.NewNamer(),
		Disabled: command.Settings.Disabled, Universe: command.Universe, SharesNames: options.Names.Shared(),
		Open: options.Cluster.Open,
	})
	l.recipients = Recipients{Tree: l.fleet.Tree, Answer: l.dynamic.Answered, Hosts: options.Cluster.Names()}
	return l
}

func (l *launcher) run(ctx context.Context, step restart.Step, known place.Lacking) Result {
	defer l.messages.Close()
	l.messages.warn(l.command.Warnings)
	if len(step.Awaited) > 0 {
		l.messages.say(l.series.explainWait(step, "restarting"))
	}
	l.growth.known, l.growth.opensAt = known, step.At
	if step.Cancellation != nil {
		l.core.Fail(time.Now(), step.Cancellation)
	}
	l.openIfDue(time.Now())
	l.act()
	l.loop(ctx)

	l.fleet.Close()
	l.tasks.close()
	l.series.stdin.Settle()
	l.phases.Ended = time.Now()
	hosts := l.options.Cluster.Names()
	return Result{
		Failure: l.exit.Failure, Ranks: l.core.Ranks(), Hosts: hosts, Phases: l.phases,
		Software: l.fleet.States.Software, Verdict: l.verdict, Profile: l.profile,
	}
}

func (l *launcher) loop(ctx context.Context) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	cancelled := ctx.Done()
	for l.exit == nil {
		timer.Stop()
		due := deadlines.Earliest(
			l.core.Deadline(), l.dynamic.Deadline(), l.fleet.Deadline(), l.startUp.deadline(), l.signals.Deadline(),
			l.growth.opensAt, l.suspicion.until, l.deadlock.due,
		)
		if !due.IsZero() {
			timer.Reset(time.Until(due))
		}

		select {
		case input := <-l.fleet.Inbox():
			l.fleet.Handle(time.Now(), input)
		case e := <-l.tasks.events:
			l.handle(time.Now(), e)
		case signal := <-l.options.Signals:
			l.signalled(signal)
		case delivery := <-l.options.Names.Deliveries():
			delivery.To(l.recipients)
		case question := <-l.options.Questions:
			l.answer(time.Now(), question.Question, func(overview *diagnosis.Overview) { question.Answer <- overview })
		case stalled := <-stallsOf(l.options.Script):
			l.core.Stalled(time.Now(), stalled)
		case <-cancelled:
			cancelled = nil
			l.cancelled(time.Now(), context.Cause(ctx))
		case <-timer.C:
			l.tick(time.Now())
		}
		l.act()
	}
}

func (l *launcher) tick(now time.Time) {
	l.openIfDue(now)
	l.fleet.Tick(now)
	l.dynamic.Tick(now)
	l.settleSuspicion(now)
	l.searchDeadlock(now)
	for _, answer := range l.signals.Release(now) {
		l.carryOut(answer)
	}
	l.core.OutputWaiting(l.messages.Waiting())
	l.core.Active(l.messages.LastActive(now))
	if l.suspended {
		l.core.Active(now)
	}
	l.core.Tick(now)
	l.watchStartUp(now)
}
