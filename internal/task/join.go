package task

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tutti/internal/job"
	lnk "tutti/internal/link"
	"tutti/internal/muster"
	"tutti/internal/proc"
	"tutti/internal/scratch"
	"tutti/internal/start/shell"
	"tutti/internal/wire"
)

// join runs the program as a rank of this node's agent, and stays until the job has ended.
func (p place) join(ctx context.Context, command job.Command, table *proc.Table) (int, error) {
	cpus, err := proc.Affinity(os.Getpid())
	if err != nil {
		return 0, err
	}
	conn, pmiFd, err := muster.JoinAgent(ctx, p.env, p.patience(command.Remote.Timeout))
	if errors.Is(err, muster.ErrNoAgent) {
		first, _, _ := strings.Cut(p.env.Get("SLURM_GTIDS"), ",")
		return 0, missing("task "+first+" on "+p.env.Get("SLURMD_NODENAME"), command.Remote.Timeout)
	}
	if err != nil {
		return 0, err
	}
	pmiSocket := os.NewFile(pmiFd, "PMI")
	var socket syscall.Stat_t
	_ = syscall.Fstat(int(pmiFd), &socket) // it was just made
	link, messages := wire.New(conn, lnk.Options{Window: 1}), make(chan *wire.Message)
	link.Send(&wire.Message{Join: &wire.Join{Task: p.task, CPUs: cpus, Spec: command.Spec, Crash: p.notice, PMISocket: socket.Ino}})
	link.Start(wire.Handler{Message: func(m *wire.Message) { messages <- m }, Chunk: func(job.Chunk) {}, Closed: func(error) { close(messages) }})
	var program *proc.Process
	status, started := job.StatusTutti, time.Now() // unless the agent says goodbye
	release := func() {}
	for m := range messages {
		switch {
		case m.Run != nil:
			release = scratch.Hold(m.Run.Scratch)
			program = run(table, link, m.Run, pmiSocket)
		case m.Signal != nil && program != nil:
			program.Signal(m.Signal.Signal)
		case m.Shutdown != nil:
			_ = pmiSocket.Close() // if no rank got it, the agent must not take this task for a stray of one
			table.Sweep(command.Settings.KeepDaemons)
			status = 0
			link.Close()
		}
	}
	_ = pmiSocket.Close()
	table.Sweep(command.Settings.KeepDaemons)
	release()
	if status != 0 {
		shell.CleanUpAfter(table, started, command.Settings.KeepDaemons)
	}
	// If the keeper was killed, the first task has just swept its orphaned agent away. The last task out then cleans up.
	scratch.System().Sweep()
	return status, nil
}

// run starts the program in this task's own process group, and reports its start and end.
func run(table *proc.Table, link *wire.Link, order *wire.Run, pmiSocket *os.File) *proc.Process {
	files := slices.Concat([]uintptr{0, 1, os.Stderr.Fd()}, proc.Inheritance(), []uintptr{pmiSocket.Fd()})
	program, err := table.StartScript(proc.Command{
		Path: order.Path, Argv: order.Argv, Dir: order.Dir, Env: order.Env.With(job.Env{"PMI_FD=" + strconv.Itoa(len(files)-1)}),
		Files: files, Group: syscall.Getpgrp(), DieWithParent: true,
	})
	_ = pmiSocket.Close()
	if err != nil {
		failure := job.Errorf("cannot run %s: %v", job.Show(order.Argv[0]), err)
		failure.Cause, failure.Status = job.CauseStart, job.StatusCannotRun
		link.Send(&wire.Message{Fault: &wire.Fault{Failure: failure}})
		return nil
	}
	link.Send(&wire.Message{Events: []job.Event{{Kind: job.Started, PID: program.PID}}})
	go func() { link.Send(&wire.Message{Events: []job.Event{{Kind: job.Exited, Code: int(program.Wait())}}}) }()
	return program
}
