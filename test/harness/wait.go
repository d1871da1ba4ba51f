package harness

import (
	"testing"
	"time"
)

// Await polls for a state that sends no event.
func Await(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for limit := time.Now().Add(HangLimit); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Within polls for a state, and reports whether it came in time.
func Within(limit time.Duration, reached func() bool) bool {
	for end := time.Now().Add(limit); !reached(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}
