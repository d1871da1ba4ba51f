package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"tutti/internal/start"
)

// patient tries a host again while it is absent. Pods start in any order, an image may take minutes to pull, and the
// cluster's DNS remembers a miss for a while after the pod has come.
type patient struct {
	start.Method
	limit  time.Duration
	notify func(line string)
	// notice is given for the first such host only, since there may be thousands.
	notice sync.Once
}

func (p *patient) Traits() start.Traits {
	traits := p.Method.Traits()
	traits.Patience = p.limit
	return traits
}

func (p *patient) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	end := time.Now().Add(p.limit)
	for tries := 1; ; tries++ {
		conn, err := p.Method.Connect(ctx, route)
		absent, isAbsent := errors.AsType[start.Absent](err)
		if !isAbsent {
			return conn, err
		}

		left := time.Until(end)
		if left <= 0 {
			const advice = "tried for %v (--join-timeout); check the name, and that `kubectl get pods` shows its pod as ready"
			return nil, absent.Failure.Advise(advice, p.limit)
		}
		p.notice.Do(func() {
			p.notify(fmt.Sprintf("waiting up to %v for pods to start (--join-timeout); %v", p.limit, absent))
		})

		select {
		case <-time.After(min(pauseAfter(tries), left)):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// pauseAfter grows with the tries, and is random so that many hosts' questions to DNS spread out.
func pauseAfter(tries int) time.Duration {
	const step, longest = 250 * time.Millisecond, 4 * time.Second
	half := min(time.Duration(tries)*step, longest) / 2
	return half + rand.N(half)
}
