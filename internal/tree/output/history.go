package output

import "sync"

// History names the files that a job has begun, so that a later launch of the same job appends to them. The zero value
// has none.
type History struct {
	mu    sync.Mutex
	paths map[string]bool
}

func (h *History) add(path string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.paths == nil {
		h.paths = map[string]bool{}
	}
	h.paths[path] = true
}

func (h *History) has(path string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.paths[path]
}

// IsEmpty reports whether the job has begun no file.
func (h *History) IsEmpty() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.paths) == 0
}
