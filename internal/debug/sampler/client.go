package sampler

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"tutti/internal/debug/profile"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// Client runs a sampler. Only the methods with a context block, and any goroutine may call any. Finish or Dismiss must
// follow.
type Client struct {
	// orders holds the latest, until it is sent.
	orders chan order
	// life ends when the process is to be killed, and gone is closed once it has ended.
	life context.Context
	kill context.CancelFunc
	gone chan struct{}

	mu          sync.Mutex
	order       order
	pauses      int
	isDismissed bool
	// answer is the latest, digests counts those that have had one, and changed is closed at the next.
	answer  answer
	digests int
	changed chan struct{}
}

// Start returns a client with no targets. If its process cannot be started, it gives no answers.
func Start(starter proc.Starter, node profile.Node) *Client {
	c := &Client{
		orders: make(chan order, 1), gone: make(chan struct{}), changed: make(chan struct{}), order: order{Node: node},
	}
	c.life, c.kill = context.WithCancel(context.Background())
	go c.run(starter)
	return c
}

func (c *Client) run(starter proc.Starter) {
	defer close(c.gone)
	defer c.kill()
	command := proc.Command{Path: reexec.OwnPath, Argv: []string{"tutti", reexec.Sampler}, DieWithParent: true}
	h, err := subprocess.Start(starter, command)
	if err != nil {
		return
	}
	defer h.End(c.life, time.Second)
	defer context.AfterFunc(c.life, func() { _ = h.Close() })()
	go c.send(h)

	for decoder := json.NewDecoder(h); ; {
		var next answer
		err = decoder.Decode(&next)
		if err != nil {
			return
		}
		c.receive(next)
	}
}

func (c *Client) send(h *subprocess.Helper) {
	defer h.CloseStdin()
	for encoder := json.NewEncoder(h); ; {
		select {
		case next, more := <-c.orders:
			if !more || encoder.Encode(next) != nil {
				return
			}
		case <-c.life.Done():
			return
		}
	}
}

func (c *Client) receive(next answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer = next
	if next.Digest != nil {
		c.digests++
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// amend returns the number of the new order.
func (c *Client) amend(change func(*order)) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.order)
	c.order.Serial++
	if !c.isDismissed {
		replace(c.orders, c.order)
	}
	return c.order.Serial
}

// await gives the latest answer, once that is enough or no other will come in time.
func (c *Client) await(ctx context.Context, isEnough func() bool) answer {
	for isOver := false; ; {
		c.mu.Lock()
		latest, changed, enough := c.answer, c.changed, isEnough()
		c.mu.Unlock()
		if enough || isOver {
			return latest
		}

		select {
		case <-changed:
		case <-c.gone:
			isOver = true
		case <-ctx.Done():
			isOver = true
		}
	}
}

// Watch gives all the ranks that run. Without stacks, none is ever stopped.
func (c *Client) Watch(targets []Target, stacks bool) {
	c.amend(func(o *order) { o.Targets, o.Stacks = targets, stacks })
}

// Live takes about a second if the sampler has only just begun.
func (c *Client) Live(ctx context.Context) []RankLive {
	serial := c.amend(func(o *order) { o.WantsLive = true })
	latest := c.await(ctx, func() bool { return c.answer.Serial >= serial })
	if latest.Serial < serial {
		return nil
	}
	return latest.Live
}

// Pause leaves the ranks to another reader of stacks, until resume is called.
func (c *Client) Pause(ctx context.Context) (resume func()) {
	add := func(pauses int) uint64 {
		return c.amend(func(o *order) {
			c.pauses += pauses
			o.Paused = c.pauses > 0
		})
	}

	serial := add(1)
	c.await(ctx, func() bool { return c.answer.Serial >= serial })
	return func() { add(-1) }
}

// Dismiss has the sampler exit by itself, which it does once it has repaired any call of a rank's.
func (c *Client) Dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isDismissed {
		c.isDismissed = true
		close(c.orders)
	}
}

// Finish is for when the ranks have ended. It gives nil if the sampler has not answered in time, and a digest with no
// lines if those have taken longer than linesLimit.
func (c *Client) Finish(ctx context.Context, linesLimit time.Duration) *profile.Digest {
	c.amend(func(o *order) { o.Finish = true })
	c.await(ctx, func() bool { return c.digests > 0 })

	ctx, cancel := context.WithTimeout(ctx, linesLimit)
	defer cancel()
	latest := c.await(ctx, func() bool { return c.digests > 1 })

	c.kill()
	<-c.gone
	return latest.Digest
}
