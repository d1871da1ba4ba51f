package launcher

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/secure"
	"tutti/internal/start/shell"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

// booting is the start of the agents' Slurm step.
type booting struct {
	cancel  func()
	pending sync.WaitGroup
	step    *shell.Step
	// silence means that some node is cut off, so that Slurm will be slow too.
	silence bool
}

func (l *launcher) startAgents() {
	l.setup = wire.Setup{
		Remote: l.command.Remote, Nodes: len(l.cluster.Nodes), Settings: l.command.Settings, Spec: l.command.Spec,
		Describe:      l.command.DryRun || l.command.ShowBindings || l.examination != nil,
		TerminalGroup: l.terminal.Group, Terminal: l.terminal.Size,
	}
	starter := shell.Starter{Table: l.table, Setup: &l.setup, Secret: secure.NewSecret()}
	if step := l.cluster.Step; step != nil {
		l.setup.Tasks, starter.Secret = true, step.Secret
	}
	l.tree = tree.New(tree.Config{Self: tree.Root, Post: l.post, Connect: starter.Connect, Up: l.fromAgents, Chunk: l.put})
	local, remote := l.cluster.Peers()
	l.intake.agents = len(local) + len(remote)
	l.intake.unready = l.intake.agents
	var ctx context.Context
	ctx, l.boot.cancel = context.WithCancel(context.Background())
	if !l.cluster.ViaSlurm {
		l.tree.Grow(l.setup, remote, l.command.Remote.FanOut)
		l.tree.Grow(l.setup, local, 1)
		return
	}
	l.boot.pending.Go(func() {
		step, err := starter.StartStep(ctx, l.cluster.Allocation.SlurmJob, remote)
		l.onLoop(func() { l.stepStarted(step, remote, err) })
	})
}

func (l *launcher) stepStarted(step *shell.Step, peers []wire.Peer, err error) {
	switch l.boot.step = step; {
	case l.finished:
	case err != nil:
		l.fail(err)
	default:
		l.tree.Grow(l.setup, peers, l.command.Remote.FanOut)
		go func() {
			<-step.Died()
			l.post(l.srunDied)
		}()
	}
}

func (l *launcher) srunDied() {
	if !l.finished {
		failure := job.Errorf("%s", l.boot.step.Fate())
		failure.Cause, failure.Host = job.CauseNodeLost, hostlist.Fold(l.cluster.Names())
		failure.Message = fmt.Sprintf("lost %s: %s", failure.Host, failure.Message)
		l.fail(failure)
	}
}

// explainBySlurm improves a failure with what srun has said since.
func (l *launcher) explainBySlurm(failure *job.Failure) {
	why := ""
	switch {
	case failure == nil || failure.Cause != job.CauseNodeLost:
	case l.boot.step != nil:
		why = l.boot.step.Explain(failure.Host)
	case l.cluster.Step != nil:
		why = l.cluster.Step.Explain(failure.Host)
	}
	if why != "" {
		failure.Message = fmt.Sprintf("lost %s: %s", failure.Host, why)
	}
}

func (l *launcher) fault(fault *wire.Fault) {
	switch {
	case fault.Signal != 0:
		l.fromTerminal = l.cluster.Step != nil
		l.core.Cancel(time.Now(), fault.Signal, fault.Failure)
	case fault.Job > job.First:
		l.spawnFailed(fault.Job, fault.Failure)
	case l.canExamineWithout(fault):
		l.examineWithout(fault)
	case len(fault.Lost) > 0:
		l.nodesLost(fault)
	default:
		l.fail(fault.Failure)
	}
}

func (l *launcher) nodesLost(fault *wire.Fault) {
	for _, node := range fault.Lost {
		l.lost[node] = true
	}
	l.boot.silence = l.boot.silence || fault.Failure.Cause == job.CauseNodeSilent
	l.core.NodesLost(time.Now(), func(node int) bool { return l.lost[node] }, fault.Failure)
	lost := maps.Clone(l.lost)
	for _, merger := range l.console.mergers[job.Stdout:] {
		merger.Abandon(func(p job.Proc) bool { return lost[l.console.nodeOf(p)] })
	}
}

// awaitAgents closes the console when all agents, and whatever carried them, have gone.
func (l *launcher) awaitAgents() {
	l.boot.cancel()
	go func() {
		l.boot.pending.Wait()
		l.tree.Wait()
		var dirty []string
		var silence bool
		l.onLoop(func() {
			for _, node := range slices.Sorted(maps.Keys(l.lost)) {
				dirty = append(dirty, l.cluster.Nodes[node].Name)
			}
			silence = l.boot.silence
		})
		if step := l.boot.step; step != nil {
			if step.Finish(silence); len(dirty) > 0 && !silence {
				step.Sweep(dirty)
			}
		}
		l.post(l.closeConsole)
	}()
}

// onLoop runs a task on the loop and waits for it.
func (l *launcher) onLoop(task func()) {
	done := make(chan struct{})
	l.post(func() {
		task()
		close(done)
	})
	select {
	case <-done:
	case <-l.quit:
	}
}
