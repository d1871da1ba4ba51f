package unwind

import (
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
	"tutti/test/testenv"
)

// atLastSignal runs a program under this thread's trace, and returns its stack when it gets the signal that kills it.
func atLastSignal(t *testing.T, argv ...string) (stack []frames.Raw) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true}})
	var status syscall.WaitStatus
	for err == nil {
		_, err = syscall.Wait4(pid, &status, 0, nil)
		switch {
		case err != nil:
		case !status.Stopped():
			return stack
		case status.StopSignal() == syscall.SIGTRAP:
			err = syscall.PtraceCont(pid, 0)
		default:
			stack = new(Process).Stack(pid)
			err = syscall.PtraceCont(pid, int(status.StopSignal()))
		}
	}
	t.Fatal(err)
	return nil
}

func TestAStackIsFollowedToMain(t *testing.T) {
	for _, flags := range []string{"-O0", "-O2", "-O2 -static", "-O0 -fno-asynchronous-unwind-tables"} {
		program := t.TempDir() + "/crash"
		args := append(strings.Fields(flags), "../../../test/programs/crash.c", "-o", program)
		printed, err := exec.Command(testenv.Tool(t, "gcc"), args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, printed)
		}

		for _, how := range []string{"fault", "abort", "pointer", "handler"} {
			var resolver symbols.Resolver
			var names []string
			for _, raw := range atLastSignal(t, program, how) {
				names = append(names, resolver.Name(raw).Function)
			}
			if !strings.Contains(strings.Join(names, " "), "update_halo main") {
				t.Errorf("%s %s: got %q", flags, how, names)
			}
		}
	}
}

func TestAStackIsFollowedThroughSignedFrames(t *testing.T) {
	program := t.TempDir() + "/signed"
	args := []string{"-O1", "-fomit-frame-pointer", "../../../test/programs/signed.c", "-o", program}
	printed, err := exec.Command(testenv.Tool(t, "gcc"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}

	var resolver symbols.Resolver
	var names []string
	for _, raw := range atLastSignal(t, program) {
		names = append(names, resolver.Name(raw).Function)
	}
	if got, want := strings.Join(names, " "), "inner outer main"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q first", got, want)
	}
}
