package standin

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"tutti/internal/sys/proc"
)

// pollInterval is the time between two looks at a process that is no child of ours.
const pollInterval = 100 * time.Millisecond

// program is the user's process.
type program struct {
	proc.Info
	// name is its first argument.
	name string
}

// findProgram looks through any script that is installed as mpiexec. The pid among the arguments is of no use, since
// MPICH 5 gives its child's.
func findProgram() (program, bool) {
	info, alive := proc.Inspect(os.Getppid())
	for alive {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.PID))
		argv := strings.Split(string(line), "\x00")
		if !slices.Contains(argv, flag) {
			return program{info, argv[0]}, true
		}
		info, alive = proc.Inspect(info.Parent)
	}
	return program{}, false
}

func (p program) runs() bool {
	now, alive := proc.Inspect(p.PID)
	return alive && now.Born == p.Born && !now.Zombie
}

// await reports whether the program has ended before ctx did.
func (p program) await(ctx context.Context) bool {
	for p.runs() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
		}
	}
	return true
}

// signalAfter spares a program that ends within some time.
func (p program) signalAfter(wait time.Duration, signal syscall.Signal) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()

	ended := p.await(ctx)
	if !ended {
		_ = syscall.Kill(p.PID, signal)
	}
}
