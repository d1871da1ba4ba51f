// Package client is a launch's side of a pool: it waits for a lease, and has the pool's daemons start its agents.
package client

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher"
	"tutti/internal/start"
	"tutti/internal/sys/channels"
	"tutti/internal/sys/usersock"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// Client is one launch in a pool. Leave gives back all that it holds.
type Client struct {
	wire.Welcome
	address string
	guest   wire.Guest
	link    *wire.Link
	// turn holds the replies to the submission: Welcome, and then a lease or a refusal.
	turn    chan *wire.Pool
	signals chan wire.Notice
	reasons chan start.Reason
	// inquiries and cancellations wait for Attend.
	inquiries     chan wire.Inquiry
	cancellations chan struct{}
	stalls        chan bool
	// life ends with the connection.
	life    context.Context
	endLife context.CancelFunc

	mu sync.Mutex
	// grants are the scheduler's, by node.
	grants map[int]*start.Grant
	// awaited has room for the one reply to each open request, by its ticket.
	awaited    map[uint64]chan *wire.Pool
	lastTicket uint64
	attempt    *attempt
}

// attempt receives the messages for one set of agents, which mean nothing to those of a restart.
type attempt struct {
	number int
	inbox  chan launcher.Delivery
	over   chan struct{}
}

func newAttempt(number int) *attempt {
	return &attempt{number: number, inbox: make(chan launcher.Delivery, 64), over: make(chan struct{})}
}

func errGone() *job.Failure { return job.Errorf("the pool has ended") }

var errAbsent = errors.New("no pool of this user's listens there")

func dial(ctx context.Context, address string) (*net.UnixConn, error) {
	conn, err := usersock.Dial(address)
	// The backlog is full, so thousands of others are asking too.
	for pause := 10 * time.Millisecond; errors.Is(err, syscall.EAGAIN); pause = min(2*pause, time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		conn, err = usersock.Dial(address)
	}
	if errors.Is(err, syscall.EMFILE) {
		return nil, job.Errorf("tutti has used up its file descriptors").Advise("raise the hard limit of ulimit -n")
	}
	if err != nil {
		return nil, errAbsent
	}
	return conn, nil
}

// Submit returns once the job is in the pool's queue.
func Submit(ctx context.Context, address string, submission wire.Submission, guest wire.Guest) (*Client, error) {
	conn, err := dial(ctx, address)
	if errors.Is(err, errAbsent) {
		return nil, job.Errorf("%s names no pool of yours that runs on this machine", leasing.PoolVariable).
			Advise("submit from where `tutti pool` runs, or unset %s", leasing.PoolVariable)
	}
	if err != nil {
		return nil, err
	}

	c := &Client{
		address: address, guest: guest, link: wire.New(conn, link.Options{Window: 1}),
		turn: make(chan *wire.Pool, 2), signals: make(chan wire.Notice, 16), reasons: make(chan start.Reason, 1),
		inquiries: make(chan wire.Inquiry, maxInquiries), cancellations: make(chan struct{}, 1),
		grants: map[int]*start.Grant{}, awaited: map[uint64]chan *wire.Pool{}, attempt: newAttempt(0),
		stalls: make(chan bool, 1),
	}
	c.life, c.endLife = context.WithCancel(context.Background())
	c.link.Start(wire.Handler{Message: c.receive, Chunk: func(link.Chunk) {}, Closed: func(error) { c.endLife() }})

	submission.Sent = time.Now().UnixNano()
	c.Tell(wire.Pool{Submit: &submission})
	reply, err := c.reply(ctx, c.turn)
	if err != nil {
		c.Leave()
		return nil, err
	}
	c.Welcome = *reply.Welcome
	c.guest.EndsAtSilence = guest.EndsAtSilence || c.Heritage != nil && c.Heritage.Retried
	return c, nil
}

// Tell never blocks.
func (c *Client) Tell(m wire.Pool) { c.link.Send(&wire.Message{Pool: &m}) }

// receive drops what finds no room, which is a repeat of something that waits.
func (c *Client) receive(message *wire.Message) {
	switch m := message.Pool; {
	case m == nil:
	case m.Ticket != 0:
		c.answered(m)
	case m.Signal != nil:
		channels.Offer(c.signals, *m.Signal)
	case m.Script != nil && m.Script.Stalled != nil:
		c.noteStall(*m.Script.Stalled)
	case m.Eviction != nil:
		channels.Offer(c.reasons, *m.Eviction)
	case m.Inquiry != nil:
		channels.Offer(c.inquiries, *m.Inquiry)
	case m.Cancel:
		channels.Offer(c.cancellations, struct{}{})
	case m.Welcome != nil, m.Granted != nil, m.Refusal != nil:
		channels.Offer(c.turn, m)
	default:
		c.deliver(m)
	}
}

// answered hands a reply to whoever still waits for it.
func (c *Client) answered(m *wire.Pool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	replies, open := c.awaited[m.Ticket]
	if open {
		channels.Offer(replies, m)
	} else {
		c.discard(m)
	}
}

// discard gives back the lease, if any, of a reply that nobody will read.
func (c *Client) discard(m *wire.Pool) {
	if m.Granted != nil {
		c.Tell(wire.Pool{Release: m.Granted.ID})
	}
}

// deliver waits for the launcher's loop, which never blocks, or for the end of its attempt.
func (c *Client) deliver(m *wire.Pool) {
	current := c.currentAttempt()
	if m.Attempt != current.number {
		return
	}
	select {
	case current.inbox <- news{c, m}:
	case <-current.over:
	case <-c.life.Done():
	}
}

func (c *Client) currentAttempt() *attempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.attempt
}

// endAttempt has the pool forget the launch's jobs and guests, and drops what is on its way to them.
func (c *Client) endAttempt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.attempt.over)
	c.attempt = newAttempt(c.attempt.number + 1)
	c.Tell(wire.Pool{EndAttempt: true})
}

// request is one that awaits its reply. closeRequest must follow openRequest.
type request struct {
	ticket  uint64
	replies chan *wire.Pool
}

func (c *Client) openRequest() request {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastTicket++
	r := request{ticket: c.lastTicket, replies: make(chan *wire.Pool, 1)}
	c.awaited[r.ticket] = r.replies
	return r
}

func (c *Client) closeRequest(r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.awaited, r.ticket)
	if len(r.replies) > 0 {
		c.discard(<-r.replies)
	}
}

// ask sends a request and waits for its reply.
func (c *Client) ask(ctx context.Context, m wire.Pool) (*wire.Pool, error) {
	r := c.openRequest()
	defer c.closeRequest(r)
	m.Ticket = r.ticket
	c.Tell(m)
	return c.reply(ctx, r.replies)
}

func (c *Client) reply(ctx context.Context, replies <-chan *wire.Pool) (*wire.Pool, error) {
	var m *wire.Pool
	select {
	case m = <-replies:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.life.Done():
		if len(replies) == 0 {
			return nil, errGone()
		}
		m = <-replies
	}

	if m.Refusal != nil {
		return nil, m.Refusal
	}
	return m, nil
}

// Await waits for the job's turn.
func (c *Client) Await(ctx context.Context) (leasing.Lease, error) {
	return c.accept(c.reply(ctx, c.turn))
}

// extend asks for a further lease, which the pool grants now or never.
func (c *Client) extend(ctx context.Context, extension wire.Extension) (leasing.Lease, error) {
	return c.accept(c.ask(ctx, wire.Pool{Extend: &extension}))
}

// accept takes the outcome of a wait for a lease.
func (c *Client) accept(m *wire.Pool, err error) (leasing.Lease, error) {
	if err != nil {
		return leasing.Lease{}, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, route := range m.Granted.Routes {
		c.grants[route.Node] = route.Grant
	}
	return m.Granted.Lease, nil
}

// Signals brings those that the pool has for the job.
func (c *Client) Signals() <-chan wire.Notice { return c.signals }

// Exit tells the pool the launch's status. Leave follows.
func (c *Client) Exit(status int) {
	const limit = 2 * time.Second
	stalled := time.AfterFunc(limit, c.link.Close)
	defer stalled.Stop()
	c.Tell(wire.Pool{Exit: &status})
	c.link.Flush()
}

// Leave ends the lease.
func (c *Client) Leave() {
	c.endLife()
	c.link.Close()
	c.link.Wait()
}
