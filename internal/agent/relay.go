package agent

import (
	"sync"

	"tutti/internal/job"
	"tutti/internal/start/shell"
	"tutti/internal/tree"
	"tutti/internal/wire"
)

// relay passes the output of the agents below on to the parent. A chunk keeps its credit until it is sent,
// so the queues never fill.
type relay struct {
	queues  [job.Streams]chan relayed
	workers sync.WaitGroup
}

type relayed struct {
	chunk   job.Chunk
	release func()
}

func newRelay(parent *wire.Link, children int) *relay {
	r := &relay{}
	for stream := range job.Streams {
		r.queues[stream] = make(chan relayed, children*tree.Window(children))
		if children > 0 {
			r.workers.Go(func() {
				for item := range r.queues[stream] {
					_ = parent.SendChunk(item.chunk) // without a parent there is nowhere for it to go
					item.release()
				}
			})
		}
	}
	return r
}

func (r *relay) put(chunk job.Chunk, release func()) {
	r.queues[chunk.Stream] <- relayed{chunk, release}
}

// finish returns when all is sent. The children must be gone.
func (r *relay) finish() {
	for _, queue := range r.queues {
		close(queue)
	}
	r.workers.Wait()
}

// growTree starts the agents below this one, and watches the one above.
func (a *agent) growTree() {
	if !a.setup.Local {
		a.parent.Watch(a.setup.Remote.Timeout)
		a.parent.KeepAlive(a.setup.Remote.Timeout)
	}
	a.relay = newRelay(a.parent, min(len(a.setup.Below), a.setup.Remote.FanOut))
	starter := shell.Starter{Table: a.table, Setup: a.setup, Secret: a.secret, Inner: true}
	a.tree = tree.New(tree.Config{Self: a.setup.Node, Post: a.post, Connect: starter.Connect, Up: a.route, Chunk: a.relay.put})
	a.tree.Grow(*a.setup, a.setup.Below, a.setup.Remote.FanOut)
}
