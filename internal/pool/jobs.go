package pool

import (
	"io"
	"net"
	"os"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/sys/usersock"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// client is one launch. Its connection is its lease: when that closes, its agents are ended.
type client struct {
	// id is also that of its first lease, and 0 until it has submitted.
	id   int
	link *wire.Link
	// peer is its pid as this process sees it.
	peer int
	wire.Submission
	// since is when it was queued, or when it started.
	since time.Time
	// leases holds its first, once it runs, and those of its spawns.
	leases map[int]leasing.Lease
	// forSpawns names those of them that end with the attempt.
	forSpawns map[int]bool
	// attempt counts those that have ended.
	attempt int
	tunnels map[uint64]*passage
	gone    bool
	// warned means that its ranks have had the scheduler's SIGTERM.
	warned bool
	// left means that it has outlived the pool's command, and has yet to end.
	left bool

	// script is set if it is one, and parent if it is one's launch. concluded means that the parent has its outcome.
	script, parent *script
	concluded      bool
	// succeeded means that it has told of status 0. stoppedBy is set if the user has cancelled or drained it.
	succeeded bool
	stoppedBy job.Cause
	inquiries inquiries
}

func (c *client) waits() bool { return len(c.leases) == 0 }

func (c *client) tell(m wire.Pool) {
	m.Attempt = c.attempt
	c.link.Send(&wire.Message{Pool: &m})
}

// jobs is the clients that wait or run, or whose processes are not yet gone.
type jobs struct {
	clients map[int]*client
	// last numbers clients and leases.
	last int
	// stale means that the scheduler may have something to start.
	stale  bool
	left   Left
	census census
	room   agentRoom
}

func newJobs() jobs {
	return jobs{clients: map[int]*client{}, room: agentRoom{nodes: map[*client]map[int]bool{}}}
}

// pids leaves out the launchers of scripts' launches, which may be on other nodes.
func (j *jobs) pids() (pids []int) {
	for _, c := range j.clients {
		if c.parent == nil {
			pids = append(pids, c.PID)
		}
	}
	return pids
}

// refuse answers a client that waits.
func (j *jobs) refuse(id int, failure *job.Failure) {
	j.clients[id].tell(wire.Pool{Refusal: failure})
}

func newClient(conn io.ReadWriteCloser) *client {
	return &client{
		link:   wire.New(conn, link.Options{Window: 1}),
		leases: map[int]leasing.Lease{}, forSpawns: map[int]bool{}, tunnels: map[uint64]*passage{},
	}
}

// admit takes a client of this machine.
func (p *Pool) admit(conn *net.UnixConn) {
	c := newClient(conn)
	c.peer = usersock.Peer(conn)
	p.serveClient(c)
}

// serveClient runs off the loop for as long as a client is connected.
func (p *Pool) serveClient(c *client) {
	c.link.Start(wire.Handler{
		Message: func(m *wire.Message) { p.post(func() { p.fromClient(c, m.Pool) }) },
		Chunk:   func(link.Chunk) {},
		Closed:  func(error) { p.post(func() { p.leave(c) }) },
	})
	c.link.Wait()
}

func (p *Pool) fromClient(c *client, m *wire.Pool) {
	switch {
	case m == nil || (c.id == 0) != (m.Submit != nil):
		c.link.Close()
	case m.Submit != nil:
		p.submit(c, *m.Submit)
	case m.Extend != nil:
		p.extend(c, m.Ticket, *m.Extend)
	case m.Release != 0:
		p.release(c, m.Release)
	case m.Exit != nil:
		c.succeeded = *m.Exit == 0
		p.jobs.left.ended(c, m.Exit)
	case m.Reply != nil:
		c.inquiries.replied(*m.Reply)
	case m.Script != nil:
		p.scripts.take(c, m.Ticket, m.Script)
	case m.EndAttempt:
		p.endAttempt(c)
	case m.AskEviction:
		p.workers.Go(func() { p.tellWhyEnded(c, m.Ticket) })
	case m.AskSuspended:
		p.workers.Go(func() { p.tellIfSuspended(c, m.Ticket) })
	default:
		p.sharedNames.take(c, m)
	}
}

func (p *Pool) submit(c *client, asked wire.Submission) {
	p.jobs.last++
	c.id, c.Submission, c.since = p.jobs.last, asked, time.Now()
	c.classify()
	p.jobs.left.consider(c)

	var trial leasing.Lease
	var err error
	barred := p.jobs.census.bar(c)
	switch {
	case asked.Refusal != nil:
		err = asked.Refusal
	case c.isOfEndingScript():
		err = errScriptEnds()
	case asked.Build != p.options.Build:
		err = job.Errorf("this tutti is another build than the pool's").Advise("run the one that is first on PATH")
	case p.shutdown.begun:
		err = errEnded()
	case barred != nil:
		err = barred
	case asked.Trial:
		trial, err = p.scheduler.Trial(c.Demand)
	default:
		err = p.scheduler.Submit(c.id, c.Demand)
	}
	if err != nil {
		refusal := job.AsFailure(err)
		p.jobs.left.ended(c, &refusal.Status)
		p.scripts.retire(c, refusal)
		p.jobs.census.refused(c, refusal)
		c.tell(wire.Pool{Refusal: refusal})
		return
	}

	p.jobs.clients[c.id], p.jobs.stale = c, true
	p.jobs.census.admitted(c)
	welcome := p.welcome
	welcome.Client, welcome.PoolPID, welcome.Number = c.id, os.Getpid(), c.Number
	welcome.Heritage = c.heritage()
	c.tell(wire.Pool{Welcome: &welcome})
	if asked.Trial {
		p.jobs.room.add(c, trial)
	}
}

func (p *Pool) startJobs() {
	if !p.jobs.stale || p.shutdown.begun {
		return
	}
	p.jobs.stale = false
	now := time.Now()
	p.scheduler.SetTimeLeft(p.end.left(now))
	for _, lease := range p.outsiders.start(now) {
		p.jobs.room.add(p.jobs.clients[lease.ID], lease)
	}
	timeLimit{p}.refuseLate(now)
	for a, found := p.jobs.room.next(); found; a, found = p.jobs.room.next() {
		a.client.since = time.Now()
		p.grant(a.client, 0, a.lease)
	}
}

func (p *Pool) grant(c *client, ticket uint64, lease leasing.Lease) {
	c.leases[lease.ID] = lease
	p.scripts.noteHosts(c, lease)
	granted := &wire.Granted{Lease: lease}
	for _, parts := range lease.Parts {
		for _, part := range parts {
			granted.Routes = append(granted.Routes, p.options.Cluster.Routes[part.Node])
		}
	}
	c.tell(wire.Pool{Ticket: ticket, Granted: granted})
}

func (p *Pool) extend(c *client, ticket uint64, asked wire.Extension) {
	p.jobs.last++
	lease, err := p.outsiders.take(p.jobs.last, asked.Demand)
	if err != nil {
		c.tell(wire.Pool{Ticket: ticket, Refusal: job.AsFailure(err)})
		return
	}

	if asked.ForSpawn {
		c.forSpawns[lease.ID] = true
	}
	p.jobs.room.take(c, lease)
	p.grant(c, ticket, lease)
}

// endAttempt leaves a launch as it was before its first agent started, since those of a restart begin from nothing.
func (p *Pool) endAttempt(c *client) {
	p.sharedNames.leave(c)
	for lease := range c.forSpawns {
		p.release(c, lease)
	}
	c.attempt++
}

func (p *Pool) release(c *client, lease int) {
	if _, holds := c.leases[lease]; holds {
		if lease != c.id { // A job that has given back its first lease still runs.
			delete(c.leases, lease)
		}
		delete(c.forSpawns, lease)
		p.scheduler.Release(lease)
		p.jobs.stale = true
	}
}

func (p *Pool) leave(c *client) {
	c.gone = true
	c.inquiries.abandon()
	p.jobs.left.ended(c, nil)
	p.sharedNames.leave(c)
	for _, t := range c.tunnels {
		t.end.Cut()
	}
	p.retireIfGone(c)
}

// retireIfGone frees a client's cores only once its processes are gone.
func (p *Pool) retireIfGone(c *client) {
	if c.gone && len(c.tunnels) == 0 && p.jobs.clients[c.id] != nil {
		p.retire(c)
	}
}

func (p *Pool) retire(c *client) {
	p.jobs.census.retired(c)
	if c.waits() {
		p.scheduler.Release(c.id)
	}
	for lease := range c.leases {
		p.release(c, lease)
	}
	p.scripts.retire(c, nil)
	p.jobs.room.remove(c)
	delete(p.jobs.clients, c.id)
	p.jobs.stale = true
}
