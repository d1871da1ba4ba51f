package jobfile

import (
	"io"
	"runtime"
	"strings"
	"testing"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryDoesNotGrowWithTheLinesThatHaveRun(t *testing.T) {
	const lines, allowed = 100_000, 1 << 20
	var early, late int64
	screen := &Screen{Stderr: io.Discard, Width: func() int { return 0 }}
	screen.Stdout = reader(func(text string) error {
		switch text {
		case "early\n":
			early = liveBytes()
		case "last\n":
			late = liveBytes()
		}
		return nil
	})

	// One line in ten fails twice.
	tenth := strings.Repeat("a a a a a a a a a f ", lines/100)
	log, _, _ := logWith(t, "")
	tally, _ := sweepOf(tenth+"early "+strings.Repeat(tenth, 9)+"last", Options{Screen: screen, Log: log, Retries: 1})

	if tally.done() != lines*9/10+2 || early == 0 || late == 0 || late-early > allowed {
		t.Errorf("%d are done, and the heap went from %d to %d bytes", tally.done(), early, late)
	}
	t.Logf("the heap went from %d to %d bytes", early, late)
}
