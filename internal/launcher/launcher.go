// Package launcher is the user's process. It owns the job's state, the terminal and the verdict.
//
// One goroutine, the loop, owns that state and never blocks. Everything else hands it functions to run.
package launcher

import (
	"os"
	"strings"
	"time"

	"tutti/internal/boot"
	"tutti/internal/control"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
	"tutti/internal/scratch"
	"tutti/internal/wire"
)

const (
	// outputWindow is how many chunks of each stream a link may have waiting.
	outputWindow = 16
	// verdictDelay is how long the verdict waits for the ranks' last output.
	verdictDelay = 500 * time.Millisecond
	// exitWait is the time that an agent gets to exit once its link has closed.
	exitWait = 6 * time.Second
)

type launcher struct {
	command  job.Command
	started  time.Time
	table    *proc.Table
	posts    chan func()
	quit     chan struct{}
	console  *console
	terminal *terminal
	core     *control.Core
	namer    mpilib.Namer
	hosts    []string
	link     *wire.Link
	layouts  map[job.ID]job.Layout
	said     map[string]bool

	interruptedAt time.Time
	finished      bool // no rank is left
	saidBye       bool
	agentsGone    bool
	verdictGiven  bool
	abandoned     bool // output is no longer waited for
	fromTerminal  bool // the signal being handled came from the terminal
}

// Run runs a job to its end and returns the exit status.
func Run(command job.Command) (int, error) {
	signals := listenForSignals()
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	l := &launcher{
		command: command, started: time.Now(), table: table, posts: make(chan func(), 1024), quit: make(chan struct{}),
		namer: mpilib.NewNamer(), hosts: []string{host}, layouts: map[job.ID]job.Layout{}, said: map[string]bool{},
	}
	l.core = control.New(control.Config{Hosts: l.hosts, Grace: command.Grace})
	l.console = newConsole(func(stream job.Stream, err error) { l.post(func() { l.outputFailed(stream, err) }) })
	l.terminal = openTerminal(table)
	defer l.terminal.close()
	if err := l.startAgent(); err != nil {
		return 0, err
	}
	go l.relaySignals(signals)
	l.loop()
	return l.core.Result().Status(), nil
}

func (l *launcher) loop() {
	timer := time.NewTimer(0)
	defer close(l.quit)
	for !l.agentsGone || !l.console.closed && !l.abandoned {
		if timer.Stop(); !l.core.Deadline().IsZero() {
			timer.Reset(time.Until(l.core.Deadline()))
		}
		select {
		case task := <-l.posts:
			task()
		case <-timer.C:
			l.core.Tick(time.Now())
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
			l.link.Send(&wire.Message{Signal: &wire.Signal{Signal: action.Signal, Stop: true, FromTerminal: l.fromTerminal}})
		}
		if action.Finish {
			l.finished = true
			l.link.Send(&wire.Message{Shutdown: &wire.Shutdown{Failed: l.core.Stopped(), Grace: action.Grace}})
			l.after(action.Grace+verdictDelay, l.giveVerdict)
		}
	}
	l.fromTerminal = false
}

func (l *launcher) fail(err error) { l.core.Fail(time.Now(), job.AsFailure(err)) }

func (l *launcher) giveVerdict() {
	if lines := l.core.Result().Lines(); !l.verdictGiven && len(lines) > 0 {
		l.verdictGiven = true
		l.console.say(lines...)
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

func (l *launcher) startAgent() error {
	agent, err := boot.Local(l.table)
	if err != nil {
		return err
	}
	l.link = wire.New(agent.Conn, wire.Options{Window: outputWindow})
	l.link.Send(&wire.Message{Setup: &wire.Setup{
		Host: l.hosts[0], Settings: l.command.Settings, Spec: l.command.Spec,
		SharesStdin: true, TerminalGroup: l.terminal.group, Terminal: l.terminal.size,
	}})
	l.link.Start(wire.Handler{
		Message: func(m *wire.Message) { l.post(func() { l.fromAgent(m) }) },
		Chunk:   func(chunk job.Chunk) { l.put(chunk, func() { l.link.Release(chunk.Stream) }) },
		Closed: func(error) {
			fate := l.keep(agent.Process)
			l.post(func() { l.agentGone(fate) })
		},
	})
	return nil
}

// keep makes the launcher the keeper of its own node: what a dead agent could not clean up, it does.
func (l *launcher) keep(agent *proc.Process) (fate string) {
	status := agent.WaitOrKill(exitWait)
	if status != 0 {
		l.table.Sweep(l.command.Settings.KeepDaemons)
		scratch.System().Sweep()
		scratch.System().RemoveSegments(l.started)
	}
	return boot.Fate(status)
}

func (l *launcher) fromAgent(m *wire.Message) {
	switch {
	case m.Ready != nil:
		l.ready(m.Ready)
	case m.Events != nil:
		now := time.Now()
		for _, event := range m.Events {
			l.core.Handle(now, event)
		}
	case m.Fault != nil:
		l.fail(m.Fault.Failure)
	case m.Request != nil:
		l.request(m.Request)
	case m.Continuation != nil:
		l.put(*m.Continuation, func() {})
	case m.Bye:
		l.saidBye = true
		l.link.Close()
	}
}

func (l *launcher) agentGone(fate string) {
	if !l.saidBye {
		failure := job.Errorf("tutti's agent on %s %s", l.hosts[0], fate)
		failure.Cause, failure.Host = job.CauseNodeLost, l.hosts[0]
		l.core.NodesLost(time.Now(), func(int) bool { return true }, failure)
	}
	l.closeConsole()
}
