// Package watchdog tells the loop of an agent or a daemon which of its work has hung.
package watchdog

import (
	"slices"
	"sync"

	"tutti/internal/sys/deadlines"
)

// Watchdog knows the steps that are in progress off the loop, any of which a file system or a driver could hang.
type Watchdog struct {
	mu sync.Mutex
	// steps has the newest last.
	steps []*step
}

type step struct {
	name  string
	ticks int
}

// Step is a node.Step.
func (w *Watchdog) Step(name string) (done func()) {
	s := &step{name: name}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps = append(w.steps, s)

	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.steps = slices.DeleteFunc(w.steps, func(other *step) bool { return other == s })
	}
}

// Tick returns a step that has lasted a whole node timeout, or "". Of one within another it names the inner.
func (w *Watchdog) Tick() (overdue string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.steps {
		s.ticks++
		if s.ticks >= deadlines.Ticks {
			overdue = s.name
		}
	}
	return overdue
}
