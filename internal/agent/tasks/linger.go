package tasks

import (
	"context"
	"sync"

	"tutti/internal/tree/wire"
)

// Linger has each task wait for what its rank has left, and returns when all have, or when ctx ends. The ranks must
// have ended. Closing failed ends the grace period. waiting and warn may be called from several goroutines at once.
func (tasks Tasks) Linger(
	ctx context.Context, terms wire.LingerTerms, failed <-chan struct{}, waiting func(), warn func(string),
) {
	var all sync.WaitGroup
	for _, t := range tasks {
		t.link.Send(&wire.Message{Linger: &terms})
		all.Go(func() { t.awaitLingering(ctx, failed, waiting, warn) })
	}
	all.Wait()
}

func (t *Task) awaitLingering(ctx context.Context, failed <-chan struct{}, waiting func(), warn func(string)) {
	for {
		var m *wire.Message
		select {
		case m = <-t.news:
		case <-ctx.Done():
		case <-failed:
			failed = nil
			t.link.Send(&wire.Message{Linger: &wire.LingerTerms{Failed: true}})
			continue
		}

		switch {
		case m == nil, m.Lingering != nil && m.Lingering.Over:
			return
		case m.Lingering != nil:
			waiting()
		case m.Warning != "":
			warn(m.Warning)
		}
	}
}
