// Package launcher is the user's process. It owns the job's state, the terminal and the verdict.
//
// One goroutine, the loop, owns that state and never blocks. Everything else hands it functions to run.
package launcher

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"tutti/internal/alloc"
	"tutti/internal/control"
	"tutti/internal/exchange"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
	"tutti/internal/status"
	"tutti/internal/terminal"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

const (
	// verdictDelay is how long the verdict waits for the ranks' last output.
	verdictDelay = time.Second
)

type launcher struct {
	command    job.Command
	table      *proc.Table
	posts      chan func()
	quit       chan struct{}
	console    *console
	terminal   *terminal.Terminal
	core       *control.Core
	namer      mpilib.Namer
	cluster    *alloc.Cluster
	tree       *tree.Tree
	setup      wire.Setup
	boot       booting
	intake     intake
	jobs       jobs
	symptoms   symptoms
	stall      stall
	phases     phases
	lastWords  lastWords
	surveys    map[uint64]*survey
	lastSurvey uint64
	// examination is set when the nodes are only to be checked.
	examination *Examination
	// added is what the launcher sets for all ranks.
	added job.Env
	names exchange.Names[ticket]
	lost  map[int]bool
	said  map[string]bool

	interruptedAt time.Time
	finished      bool // no rank is left
	agentsGone    bool
	verdictGiven  bool
	exitsShown    bool
	abandoned     bool // output is no longer waited for
	fromTerminal  bool // the signal being handled came from the terminal
}

// Run runs a job to its end and returns the exit status.
func Run(command job.Command) (int, error) {
	signals := terminal.Listen()
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	if err := checkReportPath(command.Report); err != nil {
		return 0, err
	}
	cluster, err := alloc.Find(command)
	if err != nil {
		ReportRefusal(command, err)
		return 0, err
	}
	return control.Result{Failure: newLauncher(command, table, cluster).run(signals)}.Status(), nil
}

func newLauncher(command job.Command, table *proc.Table, cluster *alloc.Cluster) *launcher {
	l := &launcher{
		command: command, table: table, posts: make(chan func(), 1024), quit: make(chan struct{}), namer: mpilib.NewNamer(),
		cluster: cluster, jobs: jobs{running: map[job.ID]*runningJob{}, ports: map[string]job.ID{}, doomed: map[string]mpilib.Library{}},
		symptoms: newSymptoms(), phases: phases{began: time.Now()}, lastWords: lastWords{tails: map[job.Proc]tail{}},
		lost: map[int]bool{}, said: map[string]bool{}, surveys: map[uint64]*survey{},
	}
	l.core = control.New(control.Config{Hosts: cluster.Names(), Grace: command.Grace, KeepGoing: command.KeepGoing})
	l.console = newConsole(command.Output, cluster.Names(), func(stream job.Stream, err error) { l.post(func() { l.outputFailed(stream, err) }) })
	return l
}

// run returns the first failure, which it has already explained.
func (l *launcher) run(signals <-chan os.Signal) *job.Failure {
	l.warn(l.command.Warnings...)
	if l.command.Timeout > 0 && l.examination == nil {
		l.after(l.command.Timeout, l.timeUp)
	}
	if l.terminal = (&terminal.Terminal{}); l.cluster.Step == nil {
		l.terminal = terminal.Open(l.table)
	}
	defer l.terminal.Close()
	l.startAgents()
	l.progressed()
	l.after(progressDelay, l.showProgress)
	defer status.Serve(l.answerStatus)()
	go l.relaySignals(signals)
	l.loop()
	failure := l.core.Result().Failure
	if path := l.command.Report; path != "" {
		if err := l.report().write(path); err != nil {
			fmt.Fprint(os.Stderr, Format(reportError(path, err).Lines()...))
			return cmp.Or(failure, reportError(path, err))
		}
	}
	return failure
}

func (l *launcher) loop() {
	timer := time.NewTimer(0)
	defer close(l.quit)
	for !l.agentsGone || !l.console.closed && !l.abandoned {
		timer.Stop()
		if due := slices.DeleteFunc([]time.Time{l.core.Deadline(), l.names.Deadline(), l.jobs.deadline()}, time.Time.IsZero); len(due) > 0 {
			timer.Reset(time.Until(slices.MinFunc(due, time.Time.Compare)))
		}
		select {
		case task := <-l.posts:
			task()
		case <-timer.C:
			l.core.Tick(time.Now())
			l.reply(l.names.Expire(time.Now()))
			l.expireSpawns(time.Now())
		}
		l.act()
	}
}

// post hands a task to the loop, unless that has ended.
func (l *launcher) post(task func()) {
	select {
	case l.posts <- task:
	case <-l.quit:
	}
}

func (l *launcher) after(delay time.Duration, task func()) {
	time.AfterFunc(delay, func() { l.post(task) })
}

// act carries out what the core has decided.
func (l *launcher) act() {
	for _, action := range l.core.Actions() {
		if action.Signal != 0 {
			l.tree.Broadcast(&wire.Message{Signal: &wire.Signal{Signal: action.Signal, Stop: true, FromTerminal: l.fromTerminal}})
		}
		if action.Started == job.First {
			l.phases.started = time.Now()
		}
		if action.Started != 0 {
			l.jobStarted(action.Started)
		}
		if action.Ended != 0 {
			l.jobEnded(action.Ended)
		}
		if action.Finish {
			l.finished, l.phases.finished = true, time.Now()
			l.console.setProgress("")
			l.tree.Broadcast(&wire.Message{Shutdown: &wire.Shutdown{Failed: l.core.Stopped(), Grace: action.Grace}})
			l.awaitAgents()
			l.after(action.Grace+verdictDelay, l.giveVerdict)
		}
	}
	l.fromTerminal = false
}

func (l *launcher) fail(err error) { l.core.Fail(time.Now(), job.AsFailure(err)) }

func (l *launcher) warn(warnings ...string) {
	for _, warning := range warnings {
		if !l.command.Quiet {
			l.sayOnce("warning: " + warning)
		}
	}
}

// sayOnce prints a message unless it has been printed before.
func (l *launcher) sayOnce(lines ...string) {
	const maxRemembered = 1000
	if !l.said[lines[0]] && len(l.said) < maxRemembered {
		l.said[lines[0]] = true
		l.console.say(lines...)
	}
}

// fromAgents handles what comes up the tree.
func (l *launcher) fromAgents(m *wire.Message) {
	switch {
	case m.Ready != nil:
		l.ready(m.Ready)
	case m.Events != nil:
		now := time.Now()
		for _, event := range m.Events {
			if l.core.Handle(now, event); event.Kind == job.Joined {
				l.progressed()
			}
		}
	case m.Findings != nil:
		l.found(m.Findings)
	case m.Fault != nil:
		l.fault(m.Fault)
	case m.Request != nil:
		l.request(m.Request)
	case m.Continuation != nil:
		l.put(*m.Continuation, func() {})
	case m.Unreachable != nil && !l.finished:
		l.tree.Grow(l.setup, m.Unreachable, len(m.Unreachable))
	}
}
