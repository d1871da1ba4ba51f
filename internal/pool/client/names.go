package client

import (
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/launcher"
	"tutti/internal/launcher/spawn"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/tree/wire"
)

// Names is a launch's side of its connections to the others in its pool. Their jobs are launched here with no rank, on
// nodes that are numbered after the launch's own, so the tree passes up whatever is for them.
type Names struct{ Client *Client }

// Shared is true, since the pool holds the names of all its jobs.
func (Names) Shared() bool { return true }

// Ask describes the launch's jobs first, so that the pool can introduce them to whoever reads the name.
func (n Names) Ask(order spawn.Share) {
	if order.Outlines != nil {
		n.Client.Tell(wire.Pool{Outlines: order.Outlines})
	}
	n.Client.Tell(wire.Pool{Name: &order.Request})
}

// Relay leaves it to the pool to find the launches that are meant.
func (n Names) Relay(part *exchange.Fence, fetch *wire.Fetch) {
	n.Client.Tell(wire.Pool{Fence: part, Fetch: fetch})
}

// Forget has the pool end all waits for a job.
func (n Names) Forget(id job.ID) { n.Client.Tell(wire.Pool{Forget: id}) }

// Deliveries brings answers, the jobs of other launches, fences and fetches.
func (n Names) Deliveries() <-chan launcher.Delivery { return n.Client.currentAttempt().inbox }

// news is one message of the pool's for an attempt.
type news struct {
	client *Client
	*wire.Pool
}

func (n news) To(launch launcher.Recipients) {
	switch {
	case n.Answer != nil:
		launch.Answer(*n.Answer)
	case n.Fence != nil:
		launch.Tree.Release(*n.Fence)
	case n.Fetch != nil && n.Fetch.Reply:
		launch.Tree.Forward(&wire.Message{Fetch: n.Fetch})
	case n.Fetch != nil:
		n.supply(launch, *n.Fetch)
	case n.Forget != 0:
		launch.Tree.Forget(n.Forget)
		launch.Tree.Broadcast(&wire.Message{Forget: n.Forget})
	}
	for _, outline := range n.Outlines {
		launch.Tree.Launch(launchOf(outline, launch.Hosts))
	}
}

// supply asks one of the launch's own agents on behalf of another launch, which numbers the nodes the other way round.
func (n news) supply(launch launcher.Recipients, fetch wire.Fetch) {
	fetch.Asker, fetch.Owner = fetch.Asker+len(launch.Hosts), fetch.Owner-len(launch.Hosts)
	forwarded := launch.Tree.Forward(&wire.Message{Fetch: &fetch})
	if !forwarded {
		fetch.Reply = true
		n.client.Tell(wire.Pool{Fetch: &fetch})
	}
}

func launchOf(outline wire.Outline, hosts []string) *wire.Launch {
	for i := range outline.Layout {
		outline.Layout[i].Node += len(hosts)
	}
	folded := hostlist.Fold(hosts)
	return &wire.Launch{
		Job: outline.Job, Name: outline.Name, Spec: job.Spec{Apps: outline.Apps}, Layout: outline.Layout,
		Hosts: folded + "," + folded, Universe: outline.Layout.Size(), Stdin: job.NoRank,
	}
}
