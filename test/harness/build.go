package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"tutti/test/testenv"
)

// BinDir holds tutti and the compiled test programs, and is first on every test's PATH. The areas of one run share it
// if TEST_BIN names a new folder. Nothing in it is ever rebuilt, because another area may be running it.
var BinDir string

// buildOnce runs a command that makes a file in BinDir, unless the file is there. The lock keeps every area and
// goroutine from seeing a file that is half written.
func buildOnce(name string, build *exec.Cmd) error {
	lock, err := os.Open(BinDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}

	if _, err := os.Stat(filepath.Join(BinDir, name)); err == nil {
		return nil
	}
	out, err := build.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func buildTutti() error {
	// Some tests run tutti as another user.
	if err := os.Chmod(BinDir, 0o755); err != nil {
		return err
	}

	build := exec.Command("go", "build", "-o", BinDir+"/", "../../cmd/...")
	build.Env = append([]string{"CGO_ENABLED=0"}, os.Environ()...)
	return buildOnce("tutti", build)
}

// Compile builds test/programs/SOURCE.c, or a SOURCE that ends in .f90, into BinDir, once.
func Compile(t *testing.T, compiler, source, name string, flags ...string) string {
	t.Helper()
	file := "../programs/" + source
	if strings.HasSuffix(source, ".f90") {
		flags = append(flags, "-lgfortran")
	} else {
		file += ".c"
	}
	if source == "heat" || source == "locality" {
		file = "../../examples/" + source + ".c"
	}

	arguments := append([]string{file, "-g", "-o", filepath.Join(BinDir, name)}, flags...)
	if err := buildOnce(name, exec.Command(compiler, arguments...)); err != nil {
		testenv.Need(t, !strings.Contains(err.Error(), ".h: No such file"), "the headers for "+name)
		t.Fatalf("build %s: %v", name, err)
	}
	return name
}
