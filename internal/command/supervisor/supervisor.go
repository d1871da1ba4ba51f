// Package supervisor runs one script of a file of jobs, on the node that the pool has given it. It is the only rank of
// that job, and is to the script's shell what the pool is to its command.
//
// The script's agent signals the whole process group, so the supervisor passes signals on only to the launchers that
// have left it.
package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"tutti/internal/agent/node"
	"tutti/internal/cli"
	"tutti/internal/command/catch"
	"tutti/internal/command/poolpath"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/signals"
	"tutti/internal/signals/sender"
	"tutti/internal/sys/channels"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
	"tutti/internal/sys/usersock"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

type supervisor struct {
	table *proc.Table
	pool  *wire.Link
	terms wire.ScriptTerms
	// replies brings the pool's terms, and later its conclusion. lost is closed when the link is.
	replies chan *wire.Supervision
	lost    chan struct{}
	// told means that the script has been given a signal which ends it.
	told atomic.Bool
}

// Main takes the script's address, its agent's directory, and the path and the arguments of its shell. Its goroutines
// end with the process.
func Main(args []string) (int, error) {
	if len(args) < 4 {
		return 0, errors.New("only tutti itself starts a supervisor")
	}
	address, dir, path, argv := args[0], args[1], args[2], args[3:]

	keepDescriptorsBack()
	s, err := connect(address)
	if err != nil {
		return 0, err
	}
	env, err := environment(address, dir)
	if err != nil {
		return 0, err
	}
	shell, err := s.table.StartScript(proc.Command{
		Path: path, Argv: argv, Env: env, Files: []uintptr{0, 1, 2}, Group: syscall.Getpgrp(), DieWithParent: true,
	})
	if err != nil {
		return 0, node.StartFailure(hostaddr.Hostname(), argv[0], path, err)
	}

	// Until now a signal has ended this process, so there is none that the shell has missed.
	err = s.listen(env)
	if err != nil {
		return 0, err
	}

	outcome := shell.Wait()
	if outcome == 0 {
		return s.finishLaunches(), nil
	}
	s.endLaunches()
	if outcome.Signaled() {
		proc.DieOf(outcome.Signal())
		return job.StatusSignal + int(outcome.Signal()), nil
	}
	return outcome.ExitStatus(), nil
}

// keepDescriptorsBack keeps the agent's socket for PMI from the shell.
func keepDescriptorsBack() {
	for _, fd := range proc.Inheritance() {
		if fd != proc.Unused {
			syscall.CloseOnExec(int(fd))
		}
	}
}

func errNoPool() *job.Failure { return job.Errorf("the pool has ended") }

func connect(address string) (*supervisor, error) {
	table, err := proc.NewTable()
	if err != nil {
		return nil, err
	}
	conn, err := usersock.Dial(address + wire.SupervisorSuffix)
	if err != nil {
		return nil, job.Errorf("the script cannot reach its pool: %v", err)
	}

	s := &supervisor{
		table: table, pool: wire.New(conn, link.Options{Window: 1}),
		replies: make(chan *wire.Supervision, 1), lost: make(chan struct{}),
	}
	s.pool.Start(wire.Handler{Message: s.receive, Chunk: func(link.Chunk) {}, Closed: func(error) { close(s.lost) }})

	reply := s.awaitReply()
	if reply == nil {
		return nil, errNoPool()
	}
	s.terms = *reply.Terms
	return s, nil
}

// environment makes the folder for the script's PATH. Its name is random, because a batch job that the script submits
// may look there when the agent's directory is long gone.
func environment(address, dir string) (job.Env, error) {
	folder := filepath.Join(dir, "bin-"+rand.Text())
	err := os.Mkdir(folder, 0o700)
	if err == nil {
		err = poolpath.Fill(folder, cli.LauncherNames())
	}
	if err != nil {
		return nil, job.Errorf("cannot make the script's folder on %s: %v", hostaddr.Hostname(), err)
	}
	return poolpath.With(os.Environ(), folder, address), nil
}

func (s *supervisor) tell(m wire.Supervision) { s.pool.Send(&wire.Message{Supervision: &m}) }

func (s *supervisor) receive(message *wire.Message) {
	switch m := message.Supervision; {
	case m == nil:
	case m.Move != nil:
		proc.Rebind(m.Move.From, m.Move.To)
	case m.AwaitStop:
		s.awaitStopped()
		s.tell(wire.Supervision{Stopped: true})
	default:
		channels.Offer(s.replies, m)
	}
}

// awaitReply gives nil if the pool is lost.
func (s *supervisor) awaitReply() *wire.Supervision {
	select {
	case reply := <-s.replies:
		return reply
	case <-s.lost:
		return nil
	}
}

// listen keeps the script's signals from ending or stopping this process.
func (s *supervisor) listen(env job.Env) error {
	caught, _ := terminal.Listen(append(s.terms.Signals.ForwardOnly, syscall.SIGCONT)...)
	fromScheduler, err := sender.Tap(catch.Signaller(env))
	if err != nil {
		return err
	}

	heard := make(chan launcher.Signal, sigaction.Last)
	go catch.RelayInPool(context.Background(), catch.Sources{Caught: caught, FromScheduler: fromScheduler}, heard)
	go func() {
		for signal := range heard {
			s.signalled(signal.Signal)
		}
	}()
	return nil
}

func (s *supervisor) signalled(signal signals.Signal) {
	if signals.Ends(s.terms.Signals, signal.Number) {
		s.told.Store(true)
		s.tell(wire.Supervision{Ending: true})
	}
	if signal.Source == signals.FromScheduler { // One that reaches this process reaches all below it.
		return
	}

	for _, info := range s.launchers() {
		if info.Group != syscall.Getpgrp() && !isStandIn(info) {
			_ = syscall.Kill(info.PID, signal.Number)
		}
	}
}
