package client

import (
	"context"
	"syscall"

	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

// Stalls brings the latest word on whether a script only waits for other jobs.
func (c *Client) Stalls() <-chan bool { return c.stalls }

// noteStall replaces any word that has not been taken. Only the link's handler calls it.
func (c *Client) noteStall(stalled bool) {
	select {
	case <-c.stalls:
	default:
	}
	c.stalls <- stalled
}

// Account ends the launches that have outlived a script, and returns when their processes are gone.
func (c *Client) Account(ctx context.Context) (wire.Account, error) {
	reply, err := c.ask(ctx, wire.Pool{Script: &wire.Script{AskAccount: true}})
	if err != nil {
		return wire.Account{}, err
	}
	return *reply.Script.Account, nil
}

// Whereabouts says where the ranks of a script's launches are, or "".
func (c *Client) Whereabouts(ctx context.Context) string {
	reply, err := c.ask(ctx, wire.Pool{Script: &wire.Script{AskWhereabouts: true}})
	if err != nil {
		return ""
	}
	return reply.Script.Whereabouts
}

// SourceOf says who is behind a signal that one of a script's launchers has got. Without an answer, the user is.
func (c *Client) SourceOf(ctx context.Context, number syscall.Signal) signals.Source {
	ctx, cancel := context.WithTimeout(ctx, signals.Hold)
	defer cancel()
	reply, err := c.ask(ctx, wire.Pool{Script: &wire.Script{AskSource: number}})
	if err != nil {
		return signals.FromUser
	}
	return reply.Script.Source
}

// Depart is Exit for one of a script's launches. It returns when the script may go on.
func (c *Client) Depart(outcome wire.Outcome) {
	c.Tell(wire.Pool{Script: &wire.Script{Outcome: &outcome}})
	<-c.life.Done()
}
