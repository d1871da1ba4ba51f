package harness

import (
	"math/rand/v2"
	"sync"
)

// Counter counts the launches by what became of them.
type Counter struct {
	mu     sync.Mutex
	Counts map[string]int
}

// Add counts one more. Several goroutines may call it.
func (s *Counter) Add(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Counts[what]++
}

// Pick draws one of some choices.
func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
