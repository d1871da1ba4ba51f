//go:build !cgo

package early

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"tutti/internal/testenv"
)

func TestAStartWithoutThreadsNamesTheLimit(t *testing.T) {
	testenv.Need(t, os.Geteuid() == 0, "root")
	self, err := os.Open(os.Args[0]) // its folder is closed to the user below
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()

	const script = "ulimit -u 2; exec /proc/self/fd/3 -test.run=^$"
	cmd := exec.Command("setpriv", "--reuid=53999", "--regid=53999", "--clear-groups", "bash", "-c", script)
	cmd.ExtraFiles = []*os.File{self}
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 125 || !strings.HasSuffix(string(out), earlyText) || len(out) > 200 {
		t.Errorf("got %v and %.500q", cmd.ProcessState, out)
	}
}
