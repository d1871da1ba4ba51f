package agent

import (
	"context"
	"sync"

	"tutti/internal/agent/linger"
	"tutti/internal/agent/tasks"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// children are the processes that this node's ranks have left.
type children struct {
	setup       *wire.Setup
	table       *proc.Table
	joinedTasks tasks.Tasks
	// stdin lists the pipes through which ranks got theirs.
	stdin []proc.Pipe
	// failedLate is closed if the job fails during the wait.
	failedLate <-chan struct{}
	tell       func(*wire.Message)
}

// await blocks until none is left to wait for, or ctx ends. failed means that the ranks were stopped.
func (c children) await(ctx context.Context, failed bool) {
	if ctx.Err() != nil || c.setup.Strictness.LeavesChildren {
		return
	}
	terms := wire.LingerTerms{Host: c.setup.Host, Failed: failed, KeepDaemons: c.setup.Settings.KeepDaemons}
	if !failed {
		terms.Grace = c.setup.Grace
	}

	warn := func(warning string) { c.tell(&wire.Message{Warning: warning}) }
	waited := false
	waiting := sync.OnceFunc(func() {
		waited = true
		c.tell(&wire.Message{Lingering: &wire.Lingering{Node: c.setup.Node}})
	})

	// Spawned ranks are the agent's own children even where the first job's belong to tasks.
	var ofTasks sync.WaitGroup
	ofTasks.Go(func() { c.joinedTasks.Linger(ctx, terms, c.failedLate, waiting, warn) })
	linger.Await(ctx, linger.Options{
		Table: c.table, Terms: terms, Failed: c.failedLate, Stdin: c.stdin, Waiting: waiting, Warn: warn,
	})
	ofTasks.Wait()

	if waited {
		c.tell(&wire.Message{Lingering: &wire.Lingering{Node: c.setup.Node, Over: true}})
	}
}
