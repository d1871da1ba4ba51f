package stacks

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/testenv"
)

// noProcess is above the kernel's limit on process ids.
const noProcess = 1<<22 + 1

// toolsOf returns an environment in which only some scripts can be found.
func toolsOf(t *testing.T, scripts map[string]string) job.Env {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700)
		if err != nil {
			t.Fatal(err)
		}
	}
	return job.Env{"PATH=" + dir, "DEBUGINFOD_URLS=leaked"}
}

func TestAStackComesFromTheBestToolOrIsExplained(t *testing.T) {
	const euStack, gdb = `echo "#0  0x01 eu_$3$DEBUGINFOD_URLS"`, `echo "#0  0x01 in gdb_$6 ()"`
	for want, scripts := range map[string]map[string]string{
		"eu_4194305":  {"eu-stack": euStack, "gdb": gdb},
		"gdb_4194305": {"gdb": gdb},

		"no stack: install eu-stack (elfutils) or gdb on its node": {},
		"no stack: the program has no symbols, or has just ended":  {"eu-stack": "echo '#0  0x01'"},
		"no stack: tracing is forbidden, by kernel.yama.ptrace_scope, a container or another debugger": {
			"eu-stack": "echo 'Operation not permitted' >&2; exit 1",
		},
	} {
		got := Of(t.Context(), proc.Alone{}, toolsOf(t, scripts), noProcess)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAToolThatHangsIsGivenUp(t *testing.T) {
	env := toolsOf(t, map[string]string{"eu-stack": "exec " + testenv.Tool(t, "sleep") + " 600"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	got := Of(ctx, proc.Alone{}, env, noProcess)
	if got != "no stack: eu-stack took too long" {
		t.Errorf("got %q", got)
	}
}

func TestTheProgramIsFoundBehindAWrapper(t *testing.T) {
	_, err := os.Stat("/proc/thread-self/children")
	testenv.Need(t, err == nil, "a kernel that lists children in /proc")

	// The inner shell gives its id, and both end with their input.
	wrapper := exec.Command("/bin/sh", "-c", `/bin/sh -c 'echo $$; read line'; true`)
	input, _ := wrapper.StdinPipe()
	output, _ := wrapper.StdoutPipe()
	err = wrapper.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = wrapper.Wait() }()
	defer input.Close()

	want, _ := bufio.NewReader(output).ReadString('\n')
	got := fmt.Sprintln(program(wrapper.Process.Pid))
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRecursionIsFoldedAndADeepStackIsCut(t *testing.T) {
	var trace strings.Builder
	for i, name := range strings.Fields("a a a b c d e f g h i main") {
		fmt.Fprintf(&trace, "#%d  0x01 %s\n", i, name)
	}

	got := Fold(trace.String())
	if got != "a ← b ← c ← d ← e ← f ← g ← h ← ..." {
		t.Errorf("got %q", got)
	}
}
