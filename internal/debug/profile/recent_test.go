package profile

import "testing"

func TestOnlyThreadsThatWantACPUAreBusy(t *testing.T) {
	for name, c := range map[string]struct {
		usage Usage
		want  int
	}{
		"asleep":                      {Usage{Busy: 1}, 0},
		"many that wake for a moment": {Usage{Busy: 8, CPU: 0.01, Delay: 0.02}, 0},
		"one that computes":           {Usage{Busy: 1, CPU: 1}, 1},
		"one that is kept waiting":    {Usage{Busy: 1, CPU: 0.02, Delay: 0.98}, 1},
		"many on one CPU":             {Usage{Busy: 32, CPU: 1, Delay: 31}, 32},
	} {
		got := recent{{Usage: c.usage, seconds: 1}}.live().BusyThreads
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
