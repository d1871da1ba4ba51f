package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"tutti/internal/agent/linger"
	"tutti/internal/agent/tasks"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/start"
	"tutti/internal/start/keeper"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// ending is how a task's work for its agent has ended.
type ending uint8

const (
	// abandoned means that the agent has not said goodbye.
	abandoned ending = iota
	afterFailure
	afterSuccess
)

// status is that of any task but 0, which alone speaks for the job.
func (e ending) status() int {
	if e == abandoned {
		return job.StatusTutti
	}
	return 0
}

// join runs the program as a rank of this node's agent, and stays until the job has ended.
func (p player) join(ctx context.Context, command job.Command) (ending, error) {
	cpus, err := proc.Affinity(os.Getpid())
	if err != nil {
		return abandoned, err
	}
	conn, pmi, err := tasks.Join(ctx, p.step(), p.JoinLimit(command.Remote.Timeout))
	if errors.Is(err, tasks.ErrNoAgent) {
		return abandoned, p.missingFirstTask(ctx, command.Remote.Timeout)
	}
	if err != nil {
		return abandoned, err
	}

	var socket syscall.Stat_t
	_ = syscall.Fstat(int(pmi.Fd()), &socket) // it was just made
	r := runner{
		table: p.Table, agent: wire.New(conn, link.Options{Window: 1}), pmi: pmi,
		keepDaemons: command.Settings.KeepDaemons, grace: command.Grace, release: func() {}, fate: &p.fate,
		turn:    p.turn,
		meaning: func(signal syscall.Signal) syscall.Signal { return p.Meaning(p.Start, signal) },
	}
	r.agent.Send(&wire.Message{Join: &wire.Join{
		Task: p.Number, CPUs: cpus, Spec: command.Spec, PMISocket: socket.Ino, PID: os.Getpid(),
	}})

	served := make(chan struct{})
	defer close(served)
	go r.reportSignals(p.Signals, served)
	return r.serve(), nil
}

func (p player) missingFirstTask(ctx context.Context, limit time.Duration) error {
	local, err := p.task.LocalTasks(ctx, p.Start)
	if err != nil {
		return err
	}
	return start.MissingTask(fmt.Sprintf("task %d on %s", local[0], p.Host), limit)
}

// runner runs one rank on an agent's behalf.
type runner struct {
	table       *proc.Table
	agent       *wire.Link
	pmi         *os.File
	keepDaemons bool
	grace       time.Duration
	// meaning is the Meaning of the task's Role.
	meaning func(syscall.Signal) syscall.Signal
	fate    *fate
	turn    io.Closer

	program *linger.Rank
	// release lets the agent's directory be swept.
	release func()
	ended   ending
	// lingering waits for what the rank has left, until stopLingering is called.
	lingering     sync.WaitGroup
	stopLingering context.CancelFunc
	// failedLate is closed if the job fails during that wait.
	failedLate chan struct{}
}

func (r *runner) serve() ending {
	r.agent.Start(wire.Handler{Message: r.obey, Chunk: func(link.Chunk) {}, Closed: func(error) {}})
	r.agent.Wait()

	r.endRank()
	r.release()
	if r.ended == abandoned {
		keeper.CleanUpAfter(r.table, r.keepDaemons)
		return abandoned
	}
	// If the keeper was killed, the first task has just swept its orphaned agent away.
	// The last task out then cleans up.
	scratch.System().RemoveStale()
	return r.ended
}

func (r *runner) reportSignals(signals <-chan wire.Signal, served <-chan struct{}) {
	for {
		select {
		case signal := <-signals:
			r.agent.Send(&wire.Message{Signal: &signal})
		case <-served:
			return
		}
	}
}

func (r *runner) obey(m *wire.Message) {
	switch {
	case m.Run != nil:
		_ = r.turn.Close()
		r.release = scratch.Hold(m.Run.Scratch)
		r.run(m.Run)
	case m.Signal != nil && r.program != nil:
		r.fate.signalled(m.Signal.Signal)
		r.program.Signal(m.Signal.Signal)
	case m.Linger != nil && r.failedLate != nil: // The agent revises its terms at most once.
		close(r.failedLate)
	case m.Linger != nil:
		r.linger(*m.Linger)
	case m.Shutdown != nil:
		r.obeyDismissal(*m.Shutdown)
	}
}

func (r *runner) obeyDismissal(order wire.Shutdown) {
	r.endRank()
	r.ended = afterSuccess
	if order.Failed {
		r.ended = afterFailure
	}
	r.agent.Close()
}

func (r *runner) linger(terms wire.LingerTerms) {
	var ctx context.Context
	ctx, r.stopLingering = context.WithCancel(context.Background())
	r.failedLate = make(chan struct{})
	r.lingering.Go(func() {
		linger.Await(ctx, linger.Options{
			Table: r.table, Terms: terms, Failed: r.failedLate,
			Waiting: func() { r.agent.Send(&wire.Message{Lingering: &wire.Lingering{}}) },
			Warn:    func(warning string) { r.agent.Send(&wire.Message{Warning: warning}) },
		})
		r.agent.Send(&wire.Message{Lingering: &wire.Lingering{Over: true}})
	})
}

func (r *runner) endRank() {
	if r.stopLingering != nil {
		r.stopLingering()
	}
	r.lingering.Wait()

	_ = r.pmi.Close() // if no rank got it, the agent must not take this task for a stray of one
	r.fate.signalled(syscall.SIGKILL)
	r.table.KillOffspring(r.keepDaemons)
}

// run starts the program in this task's own process group, and reports its start and end.
func (r *runner) run(order *wire.Run) {
	files := slices.Concat([]uintptr{0, 1, 2}, proc.Inheritance(), []uintptr{r.pmi.Fd()})
	env := order.Env
	if !env.Has("PMI_PORT") {
		env = env.With(job.Env{"PMI_FD=" + strconv.Itoa(len(files)-1)})
	}
	program, err := r.table.StartScript(proc.Command{
		Path: order.Path, Argv: order.Argv, Dir: order.Dir, Files: files, Group: syscall.Getpgrp(), DieWithParent: true,
		Env: env,
	})
	_ = r.pmi.Close()
	if err != nil {
		failure := job.Errorf("cannot run %s: %v", wording.Show(order.Argv[0]), err)
		failure.Cause, failure.Status = job.CauseStart, job.StatusCannotRun
		r.agent.Send(&wire.Message{Fault: &wire.Fault{Failure: failure}})
		return
	}

	r.program = linger.Follow(program, linger.Heritage{
		Table: r.table, Argv: order.Argv, Env: env, Grace: r.grace, KeepDaemons: r.keepDaemons,
	})
	r.agent.Send(&wire.Message{Events: []job.Event{{Kind: job.Started, PID: program.PID}}})
	go func() {
		status := r.program.Wait(func(heir int) {
			r.agent.Send(&wire.Message{Events: []job.Event{{Kind: job.Inherited, PID: heir}}})
		})
		r.fate.rankExited(status)
		r.reportCause(status)
		footprint := &job.Footprint{Usage: r.program.Usage()}
		r.agent.Send(&wire.Message{Events: []job.Event{{Kind: job.Exited, Code: int(status), Footprint: footprint}}})
	}()
}

// reportCause comes before the news of a death by the scheduler's last warning, which would otherwise be the verdict.
// The node's first task may still be asking what that signal means.
func (r *runner) reportCause(status syscall.WaitStatus) {
	if !status.Signaled() {
		return
	}
	meant := r.meaning(status.Signal())
	if meant != status.Signal() {
		r.agent.Send(&wire.Message{Signal: &wire.Signal{Signal: meant, ToGroup: true}})
	}
}
