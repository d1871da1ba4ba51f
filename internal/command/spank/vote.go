package spank

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/deadlines"
)

// member is a node whose step has agreed on tutti.
type member struct {
	ballot
	line
	secret *mtls.Secret
}

// vote returns nil if the poll has decided against tutti, and has said why. Once it has cast a ballot it waits for the
// decision however long that takes, since only the poll may give up on a node.
func vote(t ticket, origin string, b ballot, limit time.Duration) (*member, error) {
	address := net.JoinHostPort(origin, strconv.Itoa(int(t.port)))
	toPoll, err := dialPoll(t, address, limit)
	if err != nil {
		return nil, fmt.Errorf("%s cannot reach port %d of %s: %w", b.Host, t.port, origin, err)
	}

	var answer decision
	_ = toPoll.Encode(b) // A broken line also fails below.
	err = toPoll.Decode(&answer)
	secret, agreed := mtls.ParseSecret(answer.Secret)
	if agreed {
		return &member{b, toPoll, secret}, nil
	}

	_ = toPoll.Close()
	if err != nil {
		return nil, fmt.Errorf("%s lost its connection to %s: %w", b.Host, origin, err)
	}
	return nil, nil
}

// dialPoll tries again after a broken handshake, which is how the poll sheds a crowd.
func dialPoll(t ticket, address string, limit time.Duration) (line, error) {
	shared, err := mtls.NewShared(t.Passphrase, limit)
	if err != nil {
		return line{}, err
	}
	ctx, cancel := deadlines.WithLimit(context.Background(), limit)
	defer cancel()

	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := shared.Dial(ctx, address)
		if err == nil {
			return lineOf(conn), nil
		}

		var failed *net.OpError
		unreachable := errors.As(err, &failed) && failed.Op == "dial" && !errors.Is(err, syscall.ECONNRESET)
		if unreachable || errors.Is(err, mtls.ErrOtherSecret) || ctx.Err() != nil {
			return line{}, err
		}
		time.Sleep(pause)
	}
}

// polledTask is a task whose node meets the others through the poll.
type polledTask struct {
	sched.Task
	// member is nil in all but a node's first task.
	member *member
}

// CheckMeeting has nothing to refuse, since the nodes have reached the poll.
func (polledTask) CheckMeeting() error { return nil }

// Meet hands in this node's route, and in node 0 waits for the others'.
func (t polledTask) Meet(ctx context.Context, config start.Config, addresses []string) (sched.Meeting, error) {
	m := t.member
	if m == nil {
		return sched.Meeting{}, nil
	}
	defer m.Close()
	ctx, cancel := deadlines.WithLimit(ctx, config.Remote.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = m.Close() })()

	met := sched.Meeting{Secret: m.secret}
	err := m.Encode(start.Route{Node: m.Node, Host: m.Host, Addresses: addresses})
	if err == nil && m.Node == 0 {
		err = m.Decode(&met.Routes)
	}

	switch {
	case err == nil:
		return met, nil
	case ctx.Err() != nil && !deadlines.Overdue(ctx):
		return met, context.Cause(ctx)
	}
	return met, job.Errorf("a node of the step has failed to start its agent")
}
