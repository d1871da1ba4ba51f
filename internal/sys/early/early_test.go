//go:build !cgo

package early

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tutti/test/testenv"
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

func TestASignalBeforeTheCrashGuardGivesNoDump(t *testing.T) {
	const variable = "EARLY_TEST_SIGNAL"
	number, _ := strconv.Atoi(os.Getenv(variable))
	if number != 0 {
		runtime.LockOSThread()
		_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.Signal(number))
		t.Fatal("it survived")
	}

	for _, signal := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGSYS} {
		cmd := exec.Command("sh", "-c", `ulimit -c 0; exec "$0" -test.run="$1"`, os.Args[0], t.Name())
		cmd.Env = append(os.Environ(), variable+"="+strconv.Itoa(int(signal)))
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != signal || len(out) > 0 {
			t.Errorf("%v gave %v and %.200q", signal, cmd.ProcessState, out)
		}
	}
}
