// A build with cgo, as for the race detector, does not start its threads through purego.

//go:build !cgo

package threads

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestManyThreadsFitInASmallAddressSpaceAndLeaveNoTrace(t *testing.T) {
	name := filepath.Base(os.Args[0])
	for variable, want := range map[string]string{
		"OTHER=1":            name + ` "" false false`,
		"MALLOC_ARENA_MAX=4": name + ` "4" true false`,
	} {
		got := ask(t, "-v 1500000", "process", variable)
		if got != want {
			t.Errorf("with %s: got %s, want %s", variable, got, want)
		}
	}
}

// Whether the last arena leaves room for a stack of 8 MiB depends on the limit, modulo the arena's 64 MiB.
func TestTheFirstThreadsStartUnderAnyLimitNearTheLowest(t *testing.T) {
	for kibibytes := 1_464_000; kibibytes < 1_540_000; kibibytes += 4_000 {
		ask(t, fmt.Sprint("-v ", kibibytes), "nothing")
	}
}
