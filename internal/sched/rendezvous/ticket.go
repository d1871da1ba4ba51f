package rendezvous

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/usersock"
)

// ticketDesk is how the nodes of a batch job do without a common secret. Node 0 draws one, the ticket, and gives it to
// any process of the user's on its machine. A node that lacks the default secret has the scheduler start one there.
type ticketDesk struct {
	scheduler sched.Visitor
	jobID     string
	// key tells the rendezvous from the user's others.
	key string
}

const ticketSockets = "@tutti-ticket-"

// deskOf gives nil if the user has named a secret, or if no scheduler can reach node 0.
func (s Scheduler) deskOf(command job.Command) *ticketDesk {
	place, env := command.Rendezvous, command.Spec.Env
	scheduler, canVisit := s.Batch.Around(env).(sched.Visitor)
	if !canVisit || place.SecretFile != "" && place.SecretAnchor == "" {
		return nil
	}

	id := env.Get(scheduler.Profile().JobVariable)
	return &ticketDesk{scheduler: scheduler, jobID: id, key: fmt.Sprintf("%.20s-%d-", id, place.Port)}
}

// offerTicket returns what admits both those with the secret and those with the ticket.
func (c *caller) offerTicket() (both *mtls.Shared, withdraw func(), err error) {
	const mostAtOnce = 16
	if c.desk == nil {
		return c.shared, func() {}, nil
	}

	ticket := rand.Text()
	shared, err := mtls.NewShared(ticket, c.silence)
	if err != nil {
		return nil, nil, err
	}
	listener, err := usersock.Listen(ticketSockets + c.desk.key + rand.Text())
	if err != nil {
		return nil, nil, fmt.Errorf("offer the secret to the job's other nodes: %w", err)
	}

	give := func(conn *net.UnixConn) { _, _ = io.WriteString(conn, ticket) } // The visitor notices a failure.
	withdraw = inBackground(func(ctx context.Context) { listener.Serve(ctx, mostAtOnce, give) })
	return c.shared.Admitting(shared), withdraw, nil
}

// Tickets returns those that the user's processes on this machine offer under a key.
func Tickets(key string) (tickets []string, err error) {
	const limit, longest = time.Minute, 256
	names, err := usersock.Names(ticketSockets + key)
	for _, name := range names {
		conn, errDial := usersock.Dial(name)
		if errDial != nil {
			continue
		}

		_ = conn.SetDeadline(time.Now().Add(limit))
		ticket, _ := io.ReadAll(io.LimitReader(conn, longest))
		_ = conn.Close()
		if len(ticket) >= minSecret {
			tickets = append(tickets, string(ticket))
		}
	}
	return tickets, err
}

// fetch gives "" if node 0 is not there, or is no part of this job.
func (d *ticketDesk) fetch(ctx context.Context, config start.Config, host string) (string, error) {
	id, nodes, err := d.scheduler.FindJob(ctx, config, d.jobID)
	if err != nil || len(nodes) == 0 {
		return "", err
	}
	request, _ := json.Marshal(d.key)
	far, err := d.scheduler.Visit(ctx, config, id, nodeAt(ctx, host, nodes), []string{reexec.Ticket, string(request)})
	if err != nil {
		return "", err
	}
	defer func() { _ = far.Close() }()

	tickets, err := sched.ReadAnswers[string](ctx, far)
	if len(tickets) == 0 {
		return "", err
	}
	return tickets[0], nil
}

// nodeAt finds the node that has a host's name or address. Failing that, scripts mostly choose the first.
func nodeAt(ctx context.Context, host string, nodes []string) string {
	if slices.Contains(nodes, host) {
		return host
	}

	wanted, _ := net.DefaultResolver.LookupHost(ctx, host)
	for _, node := range nodes {
		addresses, _ := net.DefaultResolver.LookupHost(ctx, node)
		if slices.ContainsFunc(addresses, func(address string) bool { return slices.Contains(wanted, address) }) {
			return node
		}
	}
	return nodes[0]
}

// takeTicket follows a call that has met another secret. It gives nil if there is a new one to try.
func (c *caller) takeTicket(ctx context.Context) error {
	if c.desk == nil || c.visitor == nil {
		return c.otherSecret()
	}

	ticket, err := c.desk.fetch(ctx, *c.visitor, c.place.Host)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		failure := c.otherSecret()
		failure.Message += fmt.Sprintf(", and %s could not fetch it: %v", c.desk.scheduler.Profile().Name, err)
		return failure
	case ticket == "" || ticket == c.ticket:
		return job.Errorf("whatever listens at %s is no tutti of %s job %s", c.address, c.desk.scheduler.Profile().Name,
			c.desk.jobID).Advise("give each job a port of its own; to make one job of several, give them a --secret-file")
	}

	c.ticket = ticket
	c.shared, err = mtls.NewShared(ticket, c.silence)
	return err
}
