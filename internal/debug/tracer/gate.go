// Package tracer sees where a rank crashes, and holds one at its start.
//
// A rank begins as tutti's gate, which starts a tracer beside itself and then becomes the program. The tracer is a
// debugger that stops it only at a signal or a new thread. Should it fail, the kernel lets the rank go on. It leaves
// any program whose behaviour it would change.
package tracer

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// These stand in the place of the file for a crash. A pid follows admit.
const hold, admit = "hold", "admit="

// Watched returns the command that runs another, and records a crash of any of its processes in a file.
func Watched(path string, argv []string, record string) (string, []string) {
	return reexec.OwnPath, slices.Concat([]string{"tutti", reexec.Gate, record, path}, argv)
}

// Held returns the command that leaves another stopped before its first instruction.
func Held(path string, argv []string) (string, []string) { return Watched(path, argv, hold) }

// Opened returns the command that lets a process and its descendants trace another, whatever Yama's rule for ancestors.
// The program's own children do not inherit that.
func Opened(path string, argv []string, to int) (string, []string) {
	return Watched(path, argv, admit+strconv.Itoa(to))
}

// OnlyAncestorsAttach reports whether Yama has that rule.
var OnlyAncestorsAttach = sync.OnceValue(func() bool {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return string(scope) == "1\n"
})

// Recorded takes the crash from its file, and returns nil if there was none.
func Recorded(record string) *diagnosis.Crash {
	text, _ := os.ReadFile(record)
	_ = os.Remove(record)
	var crash *diagnosis.Crash
	_ = json.Unmarshal(text, &crash)
	return crash
}

// save never spoils an earlier record. A rank's fate does not depend on it.
func save(record string, crash diagnosis.Crash) {
	text, _ := json.Marshal(crash)
	err := os.WriteFile(record+".new", text, 0o600)
	if err == nil {
		_ = os.Rename(record+".new", record)
	}
}

// Gate takes the arguments after its role, and returns only if the program cannot be run. It must be called on the
// main thread, which alone has the signal for its parent's death.
func Gate(args []string) (path, name string, err error) {
	if len(args) < 3 {
		return "", reexec.Gate, errors.New("only tutti itself starts ranks")
	}
	record, path, argv := args[0], args[1], args[2:]

	admitted, opens := strings.CutPrefix(record, admit)
	if opens {
		pid, _ := strconv.Atoi(admitted)
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0)
		return path, argv[0], proc.ExecScript(path, argv, os.Environ())
	}

	// Yama lets only ancestors attach, unless a process says otherwise.
	_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0)
	err = callTracer(record)
	switch {
	case err != nil && record == hold:
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	case err != nil:
		save(record, diagnosis.Crash{Problem: "it cannot be traced: " + err.Error()})
	}
	if record != hold {
		_ = unix.Prctl(unix.PR_SET_PTRACER, 0, 0, 0, 0)
	}
	return path, argv[0], proc.ExecScript(path, argv, os.Environ())
}

// callTracer returns once this process is traced. The tracer is no child of it, since programs wait for theirs.
func callTracer(record string) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()

	_, err = syscall.ForkExec(reexec.OwnPath, []string{"tutti", reexec.Tracer, strconv.Itoa(os.Getpid()), record},
		&syscall.ProcAttr{
			Files: []uintptr{proc.Unused, writer.Fd(), proc.Unused},
			Sys:   &syscall.SysProcAttr{Setpgid: true, Cloneflags: unix.CLONE_PARENT},
		})
	_ = writer.Close()
	if err != nil {
		return err
	}

	answer, _ := io.ReadAll(reader)
	switch string(answer) {
	case attached:
		return nil
	case "":
		return errors.New("the tracer did not start")
	}
	return errors.New(string(answer))
}
