package stacks

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"tutti/internal/debug/tracer"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// sample is one program's stacks before their addresses have names.
type sample struct {
	pid     int
	threads []tracer.Thread
	// python holds the Python frames of the threads that have any, by their ids.
	python map[int][]string
	// noPySpy means that it may be a Python program, and that py-spy is not installed.
	noPySpy bool
	// problem is why the main thread has no stack, if that is known.
	problem string
}

func (r Reader) sample(ctx context.Context, pid int, othersLimit time.Duration) sample {
	s := sample{pid: pid}
	var err error
	other := tracer.Of(pid)
	if other != 0 {
		s.threads = tracer.Ask(ctx, other, pid, othersLimit)
	} else {
		var answer string
		answer, err = r.run(ctx, tracer.LookCommand(pid, othersLimit)...)
		s.threads = tracer.ReadThreads(strings.NewReader(answer))
	}

	switch {
	case slices.ContainsFunc(s.threads, func(t tracer.Thread) bool { return t.ID == pid && t.Stack != nil }):
	case ctx.Err() != nil:
		s.problem = "reading it took too long"
	case other != 0 && s.threads == nil:
		s.problem = "another debugger has it"
	case other == 0 && forbidden(pid, err):
		s.problem = tracer.ErrForbidden.Error() + "; try --backtrace"
	}

	if proc.ReadMaps(pid).Mentions("python") {
		_, err = proc.Find("py-spy", r.Path)
		s.python, s.noPySpy = r.pythonStacks(ctx, pid), err != nil
	}
	return s
}

func (r Reader) run(ctx context.Context, argv ...string) (string, error) {
	return subprocess.Query(ctx, r.Processes, job.Env{"PATH=" + r.Path, "LC_ALL=C"}, argv...)
}

// forbidden takes the error of the process that tried to attach.
func forbidden(pid int, err error) bool {
	memory, denied := os.Open(fmt.Sprintf("/proc/%d/mem", pid)) // This needs the same permission as to attach.
	if denied == nil {
		_ = memory.Close()
	}
	return os.IsPermission(denied) || err != nil && strings.Contains(err.Error(), "not permitted")
}
