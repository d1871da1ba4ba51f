// Package debugger finds the debugger at which the user types among a rank's processes, and breaks into it.
package debugger

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"tutti/internal/sys/proc"
)

// maxProcesses bounds the search below one rank.
const maxProcesses = 256

// BreakIn does for a rank's debugger what Ctrl-C does on a terminal of its own, and reports whether the rank has one.
// toGroup means that the terminal has signalled the processes that read it.
func BreakIn(rank int, toGroup bool) bool {
	pid, found := find(rank)
	if !found {
		return false
	}

	// Only the debugger is signalled. It stops its program itself, and a script around it would die.
	if !toGroup || !readsTerminal(pid) {
		_ = syscall.Kill(pid, syscall.SIGINT)
	}
	return true
}

// find passes over a debugger with a stdin of its own, such as a file of commands or an xterm.
func find(rank int) (pid int, found bool) {
	stdin := stdinOf(rank)
	if !strings.HasPrefix(stdin, "pipe:") && !readsTerminal(rank) {
		return 0, false
	}

	for queue, seen := []int{rank}, 0; len(queue) > 0 && seen < maxProcesses; seen++ {
		pid = queue[0]
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if isInteractive(program, strings.Split(string(line), "\x00")) && stdinOf(pid) == stdin {
			return pid, true
		}
		queue = append(queue[1:], proc.Children(pid)...)
	}
	return 0, false
}

func stdinOf(pid int) string {
	file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", pid))
	return file
}

func readsTerminal(pid int) bool {
	stdin := stdinOf(pid)
	return strings.HasPrefix(stdin, "/dev/pts/") || strings.HasPrefix(stdin, "/dev/tty")
}

// isInteractive takes the file that a process runs, since a script or a link may have any name.
func isInteractive(program string, argv []string) bool {
	gdb := regexp.MustCompile(`^(.+-|roc)?gdb([-.].+)?$`)
	lldb := regexp.MustCompile(`^lldb(-[0-9.]+)?$`)

	switch name := filepath.Base(program); {
	case gdb.MatchString(name):
		return !hasOption(argv, "args", "batch", "batch-silent")
	case lldb.MatchString(name):
		return !hasOption(argv, "", "b", "batch")
	}
	return false
}

// hasOption looks up to the option after which the program's own arguments begin. Each may have one dash or two.
func hasOption(argv []string, last string, names ...string) bool {
	for _, word := range argv {
		name, isOption := strings.CutPrefix(word, "-")
		name = strings.TrimPrefix(name, "-")
		switch {
		case !isOption:
		case name == last:
			return false
		case slices.Contains(names, name):
			return true
		}
	}
	return false
}
