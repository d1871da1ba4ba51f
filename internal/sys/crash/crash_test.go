package crash

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
)

// TestMain also is the process that crashes.
func TestMain(m *testing.M) {
	how := os.Getenv("TEST_CRASH")
	if how == "" {
		os.Exit(m.Run())
	}
	quits := make(chan os.Signal, 1)
	signal.Notify(quits, syscall.SIGQUIT)

	switch how {
	case "panic":
		go panic("on purpose")
	case "overflow":
		debug.SetMaxStack(1 << 20)
		var deeper func(int) int
		deeper = func(n int) int { return deeper(n+1) + 1 }
		deeper(0)
	case "abort": // as C does it
		_, _ = unix.Write(2, []byte("no thread\n"))
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGABRT)
	case "unwatched":
		crashIntoPipe()
	case "tangle":
		tangled := make(chan struct{})
		go tangle(tangled)
		<-tangled
		fmt.Println("ready")
	default:
		_, _ = unix.Write(2, []byte("a library's warning\n"))
		fmt.Println("ready")
	}
	select {
	case <-quits:
	case <-time.After(time.Minute):
	}
}

// tangle spoils its own return address and sleeps. The runtime then faults in the middle of a dump,
// as it can on a healthy stack that is changing.
//
//go:noinline
//go:nocheckptr
//go:norace
func tangle(done chan struct{}) {
	debug.SetGCPercent(-1)
	var callers [1]uintptr
	runtime.Callers(2, callers[:])
	word := unsafe.Pointer(&callers)
	for range 32 {
		word = unsafe.Add(word, 8)
		if *(*uintptr)(word) == callers[0] {
			*(*uintptr)(word) = 1
			break
		}
	}
	close(done)
	select {}
}

// crashIntoPipe writes more than any pipe holds.
func crashIntoPipe() {
	pipe, err := PipeOwnDump()
	if err != nil {
		os.Exit(1)
	}
	defer runtime.KeepAlive(pipe)
	panic(strings.Repeat("long ", 1<<16))
}

func child(ctx context.Context, how string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(os.Environ(), "TEST_CRASH="+how)
	return cmd
}

// runAndSignal sends a signal, if there is one, once the child is ready.
func runAndSignal(t *testing.T, cmd *exec.Cmd, signal syscall.Signal) syscall.WaitStatus {
	t.Helper()
	stdout, _ := cmd.StdoutPipe()
	err := cmd.Start()
	if err != nil {
		t.Fatal(err)
	}
	if signal != 0 {
		_, _ = stdout.Read(make([]byte, 10))
		_ = cmd.Process.Signal(signal)
	}
	_ = cmd.Wait()
	return cmd.ProcessState.Sys().(syscall.WaitStatus)
}

var crashes = []struct {
	how    string
	signal syscall.Signal
	dump   string
}{
	{"panic", 0, "panic: on purpose"},
	{"overflow", 0, "fatal error: stack overflow"},
	{"abort", 0, "no thread"},
	{"wait", syscall.SIGABRT, "crash.TestMain"},
	{"wait", syscall.SIGSEGV, "crash.TestMain"},
	{"tangle", syscall.SIGABRT, "SIGABRT"},
	{"tangle", syscall.SIGSEGV, "SIGSEGV"},
}

func expectDump(t *testing.T, said, want string) {
	t.Helper()
	named := regexp.MustCompile(`\Acrashed.*; the dump is in (\S+)\n?\z`).FindStringSubmatch(said)
	if named == nil {
		t.Errorf("for %q it said %.300q", want, said)
		return
	}
	dump, _ := os.ReadFile(named[1])
	if !strings.Contains(string(dump), want) {
		t.Errorf("no %q in %.300q", want, dump)
	}
}

func TestCaptureTellsACrashFromAnExit(t *testing.T) {
	settle := func(how string, signal syscall.Signal) (fate, shown string) {
		capture, err := NewCapture()
		if err != nil {
			t.Fatal(err)
		}
		defer capture.Close()
		var stderr bytes.Buffer
		cmd := child(t.Context(), how)
		cmd.Stderr = capture.file
		return capture.Settle(runAndSignal(t, cmd, signal), t.TempDir(), &stderr), stderr.String()
	}
	for _, c := range crashes {
		fate, shown := settle(c.how, c.signal)
		expectDump(t, fate+shown, c.dump)
	}
	fate, shown := settle("wait", syscall.SIGQUIT)
	if fate != "exited with status 0" || shown != "a library's warning\n" {
		t.Errorf("got %q and %q", fate, shown)
	}
}

func TestACrashBeforeThereIsAWatcherEndsTheProcess(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()

	status := runAndSignal(t, child(ctx, "unwatched"), 0)
	if status.ExitStatus() != 2 {
		t.Errorf("the process %s, want the runtime's status 2", job.Fate(status))
	}
}

func TestADumpThatCannotBeCopiedIsNotCalledWhole(t *testing.T) {
	pipe := io.MultiReader(strings.NewReader("panic"), iotest.ErrReader(syscall.EIO))
	var last string
	AwaitDump(pipe, t.TempDir(), func(fate string) { last = fate })

	if !strings.Contains(last, "but is not whole") {
		t.Errorf("got %q, want it to say that the dump is not whole", last)
	}
}

func TestOnlyTightLimitsAreNamed(t *testing.T) {
	limits := map[int]uint64{unix.RLIMIT_NPROC: 4096, unix.RLIMIT_AS: 1500000 << 10, unix.RLIMIT_STACK: 128 << 10}
	limits[unix.RLIMIT_DATA] = unix.RLIM_INFINITY
	got := describeLimits(func(resource int) uint64 { return limits[resource] })
	if got != "ulimit -v is only 1500000 and ulimit -s is only 128" {
		t.Errorf("got %q", got)
	}
}
