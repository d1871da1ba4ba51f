package agent

import (
	"context"
	"sync"

	"tutti/internal/debug/sampler"
	"tutti/internal/debug/stacks"
	"tutti/internal/tree/wire"
)

// inspector looks at the ranks' processes, off the loop.
type inspector struct {
	// tracing is held while stacks are read, since a thread can have only one tracer.
	tracing sync.Mutex
}

// inspect takes the node's sampler, or nil.
func (in *inspector) inspect(
	question *wire.Survey, reader stacks.Reader, sampled *sampler.Client, pids []int, found []wire.RankFindings,
) {
	var finder stacks.CallFinder
	for i, stopped := range stacks.Stopped(pids) {
		found[i].Stopped, found[i].Finalizing = stopped, finder.HasCalled(pids[i])
	}
	if !question.Stacks || len(pids) == 0 {
		return
	}

	in.tracing.Lock()
	defer in.tracing.Unlock()
	if sampled != nil {
		ctx, cancel := context.WithTimeout(context.Background(), question.Limit/5)
		defer cancel()
		defer sampled.Pause(ctx)()
	}

	for i, read := range reader.Of(question.Limit, pids) {
		found[i].Stack, found[i].Threads, found[i].LacksPySpy = read.Main, read.Others, read.LacksPySpy
	}
}
