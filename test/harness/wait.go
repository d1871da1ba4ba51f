package harness

import (
	"testing"
	"time"
)

// Await polls for a state that sends no event.
func Await(t *testing.T, what string, reached func() bool) {
	t.Helper()
	if !Within(HangLimit, reached) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// Within polls for a state, and reports whether it came in time.
func Within(limit time.Duration, reached func() bool) bool {
	const shortest, longest = 10 * time.Millisecond, 250 * time.Millisecond
	end := time.Now().Add(limit)

	for {
		began := time.Now()
		if reached() {
			return true
		}
		if began.After(end) {
			return false
		}

		// A poll that runs a command would otherwise take a core from what it waits for.
		time.Sleep(min(max(4*time.Since(began), shortest), longest))
	}
}
