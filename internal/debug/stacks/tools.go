package stacks

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
	"tutti/internal/debug/tracer"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

func (r Reader) has(tool string) bool {
	_, err := proc.Find(tool, r.Path)
	return err == nil
}

// Debugger names the one that would read stacks, or gives "".
func (r Reader) Debugger() string {
	for _, tool := range []string{"eu-stack", "gdb"} {
		if r.has(tool) {
			return tool
		}
	}
	return ""
}

// run leaves out DEBUGINFOD_URLS, which would have the tools use the network.
func (r Reader) run(ctx context.Context, argv ...string) (string, error) {
	return subprocess.Query(ctx, r.Processes, job.Env{"PATH=" + r.Path, "LC_ALL=C"}, argv...)
}

func (r Reader) sample(ctx context.Context, pid int) (s sample) {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	other := tracerOf(pid)
	switch {
	case other != 0:
		s.native = tracer.Ask(ctx, other, pid)
	case isApart(pid):
		s = r.look(ctx, pid)
	default:
		s = r.debug(ctx, pid, symbols.MapsOf(pid))
	}
	if other != 0 && s.native == nil {
		s.problem = "another debugger has it"
	}

	if strings.Contains(string(maps), "python") && r.has("py-spy") {
		dump, _ := r.run(ctx, "py-spy", "dump", "--json", "--nonblocking", "--pid", strconv.Itoa(pid))
		s.python = pythonFrames(dump, pid)
	}
	return s
}

const tracingForbidden = "tracing is forbidden, by kernel.yama.ptrace_scope or a container; try --backtrace"

// look has tutti itself walk a stack.
func (r Reader) look(ctx context.Context, pid int) (s sample) {
	answer, err := r.run(ctx, reexec.OwnPath, reexec.Look, strconv.Itoa(pid))
	_ = json.Unmarshal([]byte(answer), &s.native)
	if len(s.native) == 0 && forbidden(pid, err) {
		s.problem = tracingForbidden
	}
	return s
}

func (r Reader) debug(ctx context.Context, pid int, maps frames.Maps) sample {
	var argv []string
	switch depth := strconv.Itoa(frames.MaxDepth); r.Debugger() {
	case "eu-stack":
		argv = []string{"eu-stack", "-1", "-q", "-n", depth, "-p", strconv.Itoa(pid)}
	case "gdb": // which is much quicker without the debug information
		argv = []string{"gdb", "-nx", "-batch", "-readnever", "-p", strconv.Itoa(pid), "-ex", "backtrace " + depth}
	default:
		return sample{problem: "install eu-stack (elfutils) or gdb on its node"}
	}

	trace, err := r.run(ctx, argv...)
	switch native := addresses(trace, maps); {
	case len(native) > 0:
		return sample{native: native}
	case ctx.Err() != nil:
		return sample{problem: argv[0] + " took too long"}
	case forbidden(pid, err):
		return sample{problem: tracingForbidden}
	}
	return sample{}
}

// addresses reads the backtrace of either tool.
func addresses(trace string, maps frames.Maps) (stack []frames.Raw) {
	for _, match := range regexp.MustCompile(`(?m)^#(\d+) +(0x[0-9a-f]+)`).FindAllStringSubmatch(trace, -1) {
		address, _ := strconv.ParseUint(match[2], 0, 64)
		if match[1] == "0" {
			stack = nil
		}
		stack = append(stack, maps.Locate(address, match[1] == "0"))
	}
	return stack
}

// pythonFrames reads those of the main thread from py-spy's JSON.
func pythonFrames(dump string, pid int) (stack []string) {
	type thread struct {
		ID     int    `json:"os_thread_id"`
		Name   string `json:"thread_name"`
		Frames []struct {
			Name, Filename string
			Line           int
		}
	}
	var threads []thread
	_ = json.Unmarshal([]byte(dump), &threads)
	main := slices.IndexFunc(threads, func(t thread) bool { return t.ID == pid || t.Name == "MainThread" })
	if len(threads) == 0 {
		return nil
	}
	if main < 0 { // Python lists its oldest thread last
		main = len(threads) - 1
	}

	for _, f := range threads[main].Frames {
		if len(stack) == frames.MaxShown {
			return append(stack, "...")
		}
		stack = append(stack, frames.Frame{Function: f.Name, File: f.Filename, Line: f.Line}.String())
	}
	return stack
}

// tracerOf returns the thread that traces a process, or 0.
func tracerOf(pid int) (thread int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nTracerPid:")
	_, _ = fmt.Sscan(rest, &thread)
	return thread
}

func forbidden(pid int, err error) bool {
	mem, denied := os.Open(fmt.Sprintf("/proc/%d/mem", pid)) // the kernel asks for the same permission as to attach
	if denied == nil {
		_ = mem.Close()
	}
	return os.IsPermission(denied) || err != nil && strings.Contains(err.Error(), "not permitted")
}
