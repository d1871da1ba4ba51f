// Package harness drives the real tutti command, with real MPI libraries, for the tests of each area beside it.
//
// Each area is a process of its own, and several may run at once. They share nothing but BinDir: every shell, cluster
// and cgroup has a random name. Relative paths start from an area's folder.
package harness

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"
)

// HangLimit only tells a hang from a slow machine. No test asserts a speed.
var HangLimit = 2 * time.Minute

// These flags repeat a failure of a test that draws its cases.
var (
	Seed = flag.Uint64("seed", 1, "the seed of every test that draws its cases")
	Only = flag.Int("only", -1, "the one launch of TestSoak, or request of TestRanksGetWhatSrunGives, to run")
)

// Main is the TestMain of every area.
func Main(m *testing.M) {
	flag.DurationVar(&HangLimit, "hang-limit", HangLimit, "how long a launch may take before it counts as hung")
	os.Exit(runAll(m))
}

func runAll(m *testing.M) int {
	BinDir = os.Getenv("TEST_BIN")
	if BinDir == "" {
		own, err := os.MkdirTemp("", "e2e-bin-")
		if err != nil {
			fmt.Println(err)
			return 1
		}
		defer func() { _ = os.RemoveAll(own) }()
		BinDir = own
	}

	if err := buildTutti(); err != nil {
		fmt.Println("build tutti:", err)
		return 1
	}
	return m.Run()
}
