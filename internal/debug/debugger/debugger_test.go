package debugger

import (
	"strings"
	"testing"
)

func TestOnlyADebuggerThatTakesCommandsIsInteractive(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/gdb --args app":                true,
		"/usr/bin/gdb -ex run --args app -batch": true,
		"/usr/bin/gdb-multiarch app":             true,
		"/opt/cuda-gdb-minimal app":              true,
		"/opt/rocgdb-py_3.10 app":                true,
		"/usr/bin/lldb-16 -- app -b":             true,
		"/usr/bin/gdb -batch -ex run --args app": false,
		"/usr/bin/gdb app --batch-silent":        false,
		"/usr/bin/lldb -b -o run -- app":         false,
		"/usr/bin/gdbserver :1234 app":           false,
		"/usr/bin/lldb-server g :1234 app":       false,
		"/usr/bin/vgdb":                          false,
		"/usr/bin/strace gdb":                    false,
	} {
		argv := strings.Fields(line)
		if isInteractive(argv[0], argv) != want {
			t.Errorf("%s: want %v", line, want)
		}
	}
}
