package node

import (
	"sync"

	"tutti/internal/job/hostlist"
)

// hosts keeps the launch's list of hosts expanded, so that a small spawn does not pay for a large allocation.
type hosts struct {
	mu     sync.Mutex
	folded string
	names  []string
}

func (h *hosts) expand(folded string) ([]string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.names != nil && folded == h.folded {
		return h.names, nil
	}

	names, err := hostlist.Expand(folded)
	if err == nil {
		h.folded, h.names = folded, names
	}
	return names, err
}
