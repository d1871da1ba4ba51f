package client

import (
	"context"
	"sync"

	"tutti/internal/debug/status"
	"tutti/internal/tree/wire"
)

// maxInquiries is above the questions that a pool answers at once.
const maxInquiries = 32

// Attend answers the pool's questions, and calls cancel if the pool says so, until ctx ends.
func (c *Client) Attend(ctx context.Context, answer status.Answerer, cancel func()) {
	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		select {
		case inquiry := <-c.inquiries:
			answering.Go(func() {
				c.Tell(wire.Pool{Reply: &wire.Reply{Ticket: inquiry.Ticket, Overview: answer(ctx, inquiry.Question)}})
			})
		case <-c.cancellations:
			cancel()
		case <-ctx.Done():
			return
		}
	}
}
