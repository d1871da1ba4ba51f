package agent

import (
	"context"
	"time"

	"tutti/internal/agent/node"
	"tutti/internal/agent/ranks"
	"tutti/internal/debug/profile"
	"tutti/internal/debug/sampler"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

const (
	// liveLease is how long ranks are sampled after a question, in a launch with no --summary.
	liveLease = 10 * time.Second
	// digestLimit is how long the sampler may take to finish, and hurriedLimit the same in a hurry. Reading debug
	// information may take linesLimit of that.
	digestLimit, hurriedLimit, linesLimit = 10 * time.Second, 1500 * time.Millisecond, 2 * time.Second
)

// sampling runs the node's sampler while one is wanted, and adds up the digests of the subtree. It belongs to the loop.
type sampling struct {
	// These are set once the node is prepared.
	node      *node.Node
	ranks     *ranks.Set
	processes proc.Starter
	post      func(func())

	// client is nil while nothing is sampled.
	client *sampler.Client
	// lastAsked is the time of the last question for it, and lastLive that of the last which needed stacks.
	lastAsked, lastLive time.Time
	// started counts the node's ranks.
	started              int
	hasEnded, isAwaiting bool
	digest               profile.Digest
}

func (s *sampling) open(n *node.Node, set *ranks.Set, processes proc.Starter, post func(func())) {
	s.node, s.ranks, s.processes, s.post = n, set, processes, post
}

func (s *sampling) isForSummary() bool { return s.node != nil && s.node.Setup.Settings.Debug.Summary }

// follow takes each batch of steps in the ranks' lives.
func (s *sampling) follow(events []job.Event) {
	for _, event := range events {
		if event.Kind == job.Started {
			s.started++
		}
	}
	if s.client != nil || s.isForSummary() && s.started > 0 {
		s.watch()
	}
}

func (s *sampling) watch() {
	if s.hasEnded {
		return
	}
	if s.client == nil {
		s.client = sampler.Start(s.processes, profileOf(s.node))
	}
	s.client.Watch(s.ranks.Targets(), s.isForSummary() || time.Since(s.lastLive) < liveLease)
}

// profileOf counts no allocated cores where idle ones are no waste: in a pool, and beside GPUs.
func profileOf(n *node.Node) profile.Node {
	setup, topology := n.Setup, n.Topology
	described := profile.Node{Index: setup.Node, Recorded: setup.Record && setup.Settings.Debug.Summary}
	if setup.Grant == nil || setup.Traits.Shared || len(topology.GPUs) > 0 || topology.Pretend {
		return described
	}

	described.Cores = min(setup.Grant.Size, len(topology.Objects(topo.Core)))
	described.CPUs = topology.All()
	return described
}

// forSurvey gives the sampler that must answer a question or make way for it, or nil.
func (s *sampling) forSurvey(question *wire.Survey) *sampler.Client {
	if !question.Live && !question.Usage || s.ranks.Idle() {
		return s.client
	}

	s.lastAsked = time.Now()
	if question.Live {
		s.lastLive = s.lastAsked
	}
	if s.client == nil && !s.isForSummary() {
		s.checkLeaseIn(liveLease)
	}
	s.watch()
	return s.client
}

func (s *sampling) checkLeaseIn(wait time.Duration) {
	time.AfterFunc(wait, func() { s.post(s.checkLease) })
}

func (s *sampling) checkLease() {
	left := s.untilLeaseEnds(time.Now())
	switch {
	case s.client == nil:
	case left > 0:
		s.watch()
		s.checkLeaseIn(left)
	default:
		s.client.Dismiss()
		s.client = nil
	}
}

// untilLeaseEnds gives what is left of the lease on stacks, or else of that on counters, which may be the longer.
func (s *sampling) untilLeaseEnds(now time.Time) time.Duration {
	forStacks := liveLease - now.Sub(s.lastLive)
	if forStacks > 0 {
		return forStacks
	}
	return liveLease - now.Sub(s.lastAsked)
}

// end calls done on the loop, if it has had to wait for the sampler.
func (s *sampling) end(order wire.Shutdown, done func()) {
	client, isForSummary := s.client, s.isForSummary()
	s.client, s.hasEnded, s.isAwaiting = nil, true, client != nil
	if client == nil {
		return
	}

	limit := digestLimit
	switch {
	case !isForSummary:
		limit = 0
	case order.Hurried:
		limit = hurriedLimit
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		digest := client.Finish(ctx, linesLimit)
		s.post(func() {
			if digest != nil && isForSummary {
				digest.Ranks = s.started
				s.digest.Merge(digest)
			}
			s.isAwaiting = false
			done()
		})
	}()
}

// addLive runs off the loop. The client may be nil.
func addLive(ctx context.Context, client *sampler.Client, found []wire.RankFindings) {
	if client == nil {
		return
	}

	byRank := map[job.Proc]*profile.Live{}
	for _, rank := range client.Live(ctx) {
		byRank[rank.Proc] = &rank.Live
	}
	for i := range found {
		found[i].Live = byRank[found[i].Proc]
	}
}
