package hostlist

import (
	"strings"
	"testing"

	"tutti/test/testenv"
)

func TestAHugeFileIsRefusedInLittleMemory(t *testing.T) {
	const repeats = 1 << 20
	for name, text := range map[string]string{
		"lines":    strings.Repeat("a\n", MaxHosts+1),
		"commas":   "?," + strings.Repeat("a,", repeats),
		"words":    strings.Repeat("a ", repeats),
		"joined":   "a " + strings.Repeat("= ", 1<<14),
		"brackets": "a" + strings.Repeat("[1]", repeats),
	} {
		var err error
		cost := testenv.Allocated(func() { _, err = ParseFile("hosts", text) })
		if err == nil || cost > 1<<20 {
			t.Errorf("%s: got %.80v after %d KiB, want a refusal within 1024", name, err, cost>>10)
		}
	}
}

func TestNoMoreRangesAreReadThanTheLimitAllows(t *testing.T) {
	cost := func(ranges int) int {
		text := "a[" + strings.Repeat("1,", ranges) + "1]"
		return testenv.Allocated(func() { _, _ = ParseFile("hosts", text) })
	}
	if limit, beyond := cost(MaxHosts), cost(3*MaxHosts); beyond > limit+limit/10 {
		t.Errorf("got %d MiB for three times the limit, want the %d MiB of the limit", beyond>>20, limit>>20)
	}
}
