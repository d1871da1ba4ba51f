package pool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
	"tutti/internal/pool/queue"
	"tutti/internal/sched"
	"tutti/internal/signals"
	"tutti/internal/tree/tunnel"
	"tutti/internal/tree/wire"
)

// scripts serves a pool's scripts and their launches. It belongs to the loop.
type scripts struct {
	pool *Pool
	// calls holds the tunnels that the daemons have opened.
	calls map[callID]*tunnel.End
	// touched holds the scripts for which something has changed.
	touched map[*script]bool
	origins signals.Origins
}

func newScripts(p *Pool) scripts {
	return scripts{pool: p, calls: map[callID]*tunnel.End{}, touched: map[*script]bool{}}
}

// script is a job whose own launches are clients of the pool too.
type script struct {
	*wire.ScriptTerms
	client  *client
	account account
	// launches holds those that wait or run, or whose processes are not yet gone. departing lists those that have
	// ended, and whose launchers wait for the word that the script may go on.
	launches  map[*client]bool
	departing []*client
	standing  queue.Standing
	// boundTo holds the CPUs on which its processes were last put.
	boundTo topo.Set
	// streamFiles is set if the scheduler may kill the pool before the script.
	streamFiles *sched.StreamFiles
	// ending means that it may start no more launches.
	ending bool
	// accountTicket is that of its launcher's request, until that is answered.
	accountTicket uint64

	supervision
}

// classify makes a client a script, or gives one of a script's launches what that inherits. It comes before Submit.
func (c *client) classify() {
	switch {
	case c.parent != nil:
		c.Identity, c.Script, c.Added = c.parent.client.Identity, nil, false
		c.Demand.Of, c.Demand.Avoid = c.parent.client.id, c.parent.client.Demand.Avoid
		c.parent.admit(c)
	case c.Script != nil:
		c.Demand.Script = true
		c.script = &script{ScriptTerms: c.Script, client: c, account: newAccount(), launches: map[*client]bool{}}
	}
}

func (s *script) admit(launch *client) {
	clear(s.account.failures)
	s.launches[launch] = true
	if s.left != nil {
		s.left[launch] = true
	}
}

// isOfEndingScript reports whether a client has come too late.
func (c *client) isOfEndingScript() bool { return c.parent != nil && c.parent.ending }

func errScriptEnds() *job.Failure {
	return job.Errorf("this script is ending, and may start no more launches")
}

// heritage is what a launch is told of its script, or nil.
func (c *client) heritage() *wire.Heritage {
	if c.parent == nil {
		return nil
	}
	return &wire.Heritage{Subject: c.Subject, Retried: c.parent.Retried, StreamFiles: c.parent.streamFiles}
}

// family returns the script that a client is or belongs to, or nil.
func (c *client) family() *script { return cmp.Or(c.script, c.parent) }

func (all *scripts) noteHosts(c *client, lease leasing.Lease) {
	s := c.family()
	if s == nil || c.Trial {
		return
	}
	for _, part := range slices.Concat(lease.Parts...) {
		s.account.use(all.pool.options.Cluster.Nodes[part.Node].Name, c.parent != nil)
	}
}

// noteLoss takes a node on which a client has had an agent.
func (c *client) noteLoss(node int) {
	if c.parent != nil {
		c.parent.account.lost[node] = time.Now()
	}
}

func (all *scripts) take(c *client, ticket uint64, m *wire.Script) {
	now := time.Now()
	switch {
	case m.Scheduled != 0 && c.script != nil:
		all.origins.Note(now, m.Scheduled)
		c.script.passUnheard(m.Scheduled)
	case m.StreamFiles != nil && c.script != nil:
		c.script.streamFiles = m.StreamFiles
	case m.AskSource != 0:
		c.tell(wire.Pool{Ticket: ticket, Script: &wire.Script{Source: all.origins.Of(now, m.AskSource)}})
	case m.Outcome != nil && c.parent != nil && !c.gone:
		c.parent.conclude(c, *m.Outcome)
		c.parent.departing = append(c.parent.departing, c)
		all.pool.leave(c)
	case m.AskWhereabouts && c.script != nil:
		running := slices.DeleteFunc(slices.Collect(maps.Keys(c.script.launches)), (*client).waits)
		slices.SortFunc(running, func(a, b *client) int { return a.id - b.id })
		all.pool.workers.Go(func() { all.tellWhereabouts(c, ticket, running) })
	case m.AskAccount && c.script != nil:
		c.script.accountTicket = ticket
		c.script.cutLaunches()
		c.script.advance(now)
	}
}

// tellWhereabouts asks the first few of a script's launches. It runs off the loop.
func (all *scripts) tellWhereabouts(c *client, ticket uint64, launches []*client) {
	const most, limit = 4, 5 * time.Second
	ctx, cancel := context.WithTimeout(all.pool.life, limit)
	defer cancel()

	listings := make([]listing, min(len(launches), most))
	var asking sync.WaitGroup
	for i := range listings {
		listings[i].client = launches[i]
		asking.Go(func() { all.pool.Steering().complete(ctx, &listings[i], diagnosis.Question{Stacks: true}) })
	}
	asking.Wait()

	var text strings.Builder
	for _, l := range listings {
		text.WriteString(l.Whereabouts)
	}
	all.pool.post(func() { c.tell(wire.Pool{Ticket: ticket, Script: &wire.Script{Whereabouts: text.String()}}) })
}

// passUnheard gives the running launches a scheduler's signal that their launchers do not take from any other sender.
func (s *script) passUnheard(number syscall.Signal) {
	if (signals.Signal{Number: number}).ReachesLaunch(s.Signals.ForwardOnly) {
		return
	}
	for launch := range s.launches {
		if !launch.waits() {
			launch.tell(wire.Pool{Signal: &wire.Notice{Signal: number, Source: signals.FromScheduler}})
		}
	}
}

// conclude takes the outcome of a launch. Only the first counts.
func (s *script) conclude(launch *client, outcome wire.Outcome) {
	if !s.launches[launch] || launch.concluded {
		return
	}
	launch.concluded = true
	s.account.add(outcome)
	if s.left[launch] {
		s.leftFailure = cmp.Or(s.leftFailure, outcome.Failure)
	}
	if outcome.Failure != nil && launch.Sent > s.latestSent {
		s.latestFailure, s.latestSent = outcome.Failure, launch.Sent
	}
}

// cutLaunches ends whatever has outlived the script itself.
func (s *script) cutLaunches() {
	s.ending = true
	for launch := range s.launches {
		launch.link.Close()
	}
}

// retire follows the release of a client's leases, or its refusal.
func (all *scripts) retire(c *client, refusal *job.Failure) {
	switch {
	case c.script != nil:
		c.script.cutLaunches()
	case c.parent != nil:
		failure := cmp.Or(refusal, job.Errorf("the launcher of %s was killed", c.shortTitle()))
		c.parent.conclude(c, wire.Outcome{Failure: failure})
		delete(c.parent.launches, c)
		delete(c.parent.left, c)
		all.touched[c.parent] = true
	}
}

// follow comes after the scheduler has had its turn.
func (all *scripts) follow(now time.Time) {
	if all.pool.scheduler == nil {
		return
	}
	for _, standing := range all.pool.scheduler.Standings() {
		s := all.pool.jobs.clients[standing.ID].script
		s.stand(now, standing)
		all.touched[s] = true
	}

	for s := range all.touched {
		s.advance(now)
	}
	clear(all.touched)
}

func (s *script) stand(now time.Time, standing queue.Standing) {
	if standing.Stalled != s.standing.Stalled {
		s.client.tell(wire.Pool{Script: &wire.Script{Stalled: &standing.Stalled}})
	}
	if s.boundTo != nil && !slices.Equal(s.boundTo, standing.CPUs) {
		s.tellSupervisor(wire.Supervision{Move: &wire.Move{From: s.boundTo, To: standing.CPUs}})
	}
	s.standing, s.boundTo = standing, standing.CPUs
	s.account.hold(now, standing.Ranks, standing.Cores)
}

// advance answers whoever has nothing left to wait for.
func (s *script) advance(now time.Time) {
	s.departing = slices.DeleteFunc(s.departing, func(launch *client) bool {
		mayGo := s.ending || !s.launches[launch] && !s.standing.Blocked
		if mayGo {
			launch.link.Close()
		}
		return mayGo
	})

	s.answerConclusion()
	if s.accountTicket != 0 && len(s.launches) == 0 {
		s.client.tell(wire.Pool{Ticket: s.accountTicket, Script: &wire.Script{Account: s.account.close(now)}})
		s.accountTicket = 0
	}
}
