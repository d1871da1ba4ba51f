// Package stacks reads the stack of a rank's main thread, through eu-stack or gdb, and folds it to one line.
package stacks

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/helper"
	"tutti/internal/job"
	"tutti/internal/proc"
)

const maxFrames = 8

// Of returns the folded stack of the program that a rank runs, or why there is none.
func Of(ctx context.Context, starter proc.Starter, env job.Env, rank int) string {
	pid, path := strconv.Itoa(program(rank)), env.Get("PATH")
	env = job.Env{"PATH=" + path, "LC_ALL=C"} // without DEBUGINFOD_URLS, which would have the tools use the network
	argv := []string{"eu-stack", "-1", "-p", pid}
	if _, err := proc.Find(argv[0], path); err != nil {
		argv = []string{"gdb", "-nx", "-batch", "-iex", "set print frame-arguments none", "-p", pid, "-ex", "backtrace 256"}
	}
	if _, err := proc.Find(argv[0], path); err != nil {
		return "no stack: install eu-stack (elfutils) or gdb on its node"
	}
	trace, err := helper.Query(ctx, starter, env, argv...)
	switch stack := Fold(trace); {
	case stack != "":
		return stack
	case ctx.Err() != nil:
		return "no stack: " + argv[0] + " took too long"
	case forbidden(pid, err):
		return "no stack: tracing is forbidden, by kernel.yama.ptrace_scope, a container or another debugger"
	}
	return "no stack: the program has no symbols, or has just ended"
}

func forbidden(pid string, err error) bool {
	mem, denied := os.Open("/proc/" + pid + "/mem") // the kernel asks for the same permission as to attach
	if denied == nil {
		_ = mem.Close()
	}
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	traced := len(status) > 0 && !bytes.Contains(status, []byte("TracerPid:\t0\n"))
	return os.IsPermission(denied) || traced || err != nil && strings.Contains(err.Error(), "not permitted")
}

// program looks through wrappers: it follows first children until a process has an MPI library, or no child.
func program(pid int) int {
	for {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
		first, _, _ := strings.Cut(string(children), " ")
		child, err := strconv.Atoi(first)
		if err != nil || bytes.Contains(maps, []byte("/libmpi")) {
			return pid
		}
		pid = child
	}
}

// Fold gives a tool's backtrace as "read ← load_mesh ← main". What lies inside an MPI call is left out,
// since ranks that poll are at a different place there each time.
func Fold(trace string) string {
	frame := regexp.MustCompile(`(?m)^#\d+ +(?:0x[0-9a-f]+ +)?(?:in )?([^ (@\n]*)`)
	internal := regexp.MustCompile(`^(_*GI_)?_*(libc_)?`)
	var names []string
	for _, match := range frame.FindAllStringSubmatch(trace, -1) {
		name := strings.Replace(internal.ReplaceAllString(match[1], ""), "PMPI_", "MPI_", 1)
		if name == "" || name == "??" || strings.HasPrefix(name, "0x") {
			continue
		}
		if strings.HasPrefix(name, "MPI_") {
			names = nil
		}
		if names = append(names, name); name == "main" {
			break
		}
	}
	if names = slices.Compact(names); len(names) > maxFrames {
		names = append(names[:maxFrames], "...")
	}
	return strings.Join(names, " ← ")
}
