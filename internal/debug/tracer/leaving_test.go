package tracer

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// writer is a watched test/programs/longwrite.c, for the rest of whose write the tracer has made a call.
type writer struct {
	subject
	cmd    *exec.Cmd
	told   io.Reader
	child  int
	folder string
}

func resumedWriter(t *testing.T) *writer {
	w := &writer{folder: t.TempDir()}
	w.cmd = command(Watched(compiled(t, "longwrite"), []string{"longwrite"}, w.folder+"/record"))
	w.input, _ = w.cmd.StdinPipe()
	w.output, _ = w.cmd.StdoutPipe()
	w.told, _ = w.cmd.StderrPipe()
	err := w.cmd.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = w.cmd.Process.Kill(), w.cmd.Wait() })

	w.t, w.pid = t, w.cmd.Process.Pid
	_, _ = fmt.Fscan(w.told, &w.child)
	w.awaitWriteOf("0x400000")
	_ = unix.Kill(w.pid, unix.SIGWINCH)
	w.awaitWriteOf("0x3.....")
	return w
}

func (w *writer) awaitWriteOf(length string) {
	w.await(func() string {
		call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", w.pid))
		return string(call)
	}, fmt.Sprintf(`%d 0x1 \w+ %s .*\n`, unix.SYS_WRITE, length))
}

func (w *writer) awaitNoTracer() { w.await(func() string { return fmt.Sprint(Of(w.pid)) }, "0") }

func (w *writer) killTracer() {
	tracer := Of(w.pid)
	if tracer == 0 {
		w.t.Fatal("there is no tracer")
	}
	_ = unix.Kill(tracer, unix.SIGKILL)
	w.awaitNoTracer()
}

// drain gives the bytes that have come, and the count that the program has got, if it lives to tell that.
func (w *writer) drain() (written, count int64) {
	written, _ = io.Copy(io.Discard, w.output)
	_, _ = fmt.Fscan(w.told, &count)
	return written, count
}

func (w *writer) end() string {
	_ = w.input.Close()
	_ = w.cmd.Wait()
	return w.cmd.ProcessState.String()
}

func TestAProgramGetsNoWrongCountFromATracerThatIsKilled(t *testing.T) {
	w := resumedWriter(t)
	w.killTracer()
	written, count := w.drain()
	if fate := w.end(); fate != "signal: killed" {
		t.Errorf("it wrote %d bytes, was told %d, and ended with %s", written, count, fate)
	}
}

func TestAProgramOutlivesItsTracerOnceItsCallHasEnded(t *testing.T) {
	w := resumedWriter(t)
	written, count := w.drain()
	w.killTracer()
	if fate := w.end(); written != 1<<22 || count != written || fate != "exit status 0" {
		t.Errorf("it wrote %d bytes, was told %d, and ended with %s", written, count, fate)
	}
}

// The tracer waits in vain for its turn to read the debug information of the child's crash.
func TestATracerThatGivesUpLeavesATrueCount(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		t.Run(fmt.Sprint("stopped=", stopped), func(t *testing.T) {
			w := resumedWriter(t)
			turn, err := os.Create(filepath.Join(w.folder, "crash.shared"))
			if err != nil {
				t.Fatal(err)
			}
			defer turn.Close()
			_ = unix.Flock(int(turn.Fd()), unix.LOCK_EX)

			if stopped {
				_ = unix.Kill(w.pid, unix.SIGSTOP)
				w.await(func() string { return string(stateOf(w.pid)) }, "t")
			}
			_ = unix.Prlimit(w.child, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
			_ = unix.Kill(w.child, unix.SIGSEGV)
			w.awaitNoTracer()
			_ = unix.Kill(w.pid, unix.SIGCONT)

			written, count := w.drain()
			if fate := w.end(); count != written || fate != "exit status 0" {
				t.Errorf("it wrote %d bytes, was told %d, and ended with %s", written, count, fate)
			}
		})
	}
}

// Closing a copy would wait for the file's server, which may itself be a process that waits for the tracer.
func TestARegularFileIsNotLookedInto(t *testing.T) {
	regular, err := os.Create(t.TempDir() + "/file")
	if err != nil {
		t.Fatal(err)
	}
	defer regular.Close()

	if got := fileOf(os.Getpid(), uint64(regular.Fd())); got != (file{isRegular: true}) {
		t.Errorf("got %+v, which only a copy of its descriptor tells", got)
	}
}
