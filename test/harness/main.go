// Package harness drives the real tutti command, with real MPI libraries, for the tests of each area beside it.
package harness

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// HangLimit only tells a hang from a slow machine. No test asserts a speed.
var HangLimit = 2 * time.Minute

// BinDir holds tutti and the compiled test programs, and is first on every test's PATH.
var BinDir string

// Main is the TestMain of every area.
func Main(m *testing.M) {
	flag.DurationVar(&HangLimit, "hang-limit", HangLimit, "how long a launch may take before it counts as hung")
	os.Exit(runAll(m))
}

func runAll(m *testing.M) int {
	var err error
	if BinDir, err = os.MkdirTemp("", "e2e-bin-"); err == nil {
		defer func() { _ = os.RemoveAll(BinDir) }()
		build := exec.Command("go", "build", "-o", BinDir+"/", "../../cmd/...")
		build.Env, build.Stderr = append([]string{"CGO_ENABLED=0"}, os.Environ()...), os.Stderr
		err = errors.Join(build.Run(), os.Chmod(BinDir, 0o755))
	}
	if err != nil {
		fmt.Println("build tutti:", err)
		return 1
	}
	return m.Run()
}

var (
	Seed = flag.Uint64("seed", 1, "the seed of every test that draws its cases")
	Only = flag.Int("only", -1, "the one launch of TestSoak, or request of TestRanksGetWhatSrunGives, to run")
)
