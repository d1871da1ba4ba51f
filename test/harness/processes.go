package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"tutti/internal/sys/proc"
)

// ParentOf fails the test if the process is gone.
func ParentOf(t *testing.T, pid int) int {
	t.Helper()
	info, alive := proc.Inspect(pid)
	if !alive {
		t.Fatalf("process %d is gone", pid)
	}
	return info.Parent
}

// ChildNamed returns the first descendant of a process that has a name.
func ChildNamed(t *testing.T, pid int, name string) int {
	t.Helper()
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		if info, _ := proc.Inspect(queue[0]); info.Name == name {
			return info.PID
		}
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, dir := range all {
			if info, _ := proc.Inspect(Number(t, filepath.Base(dir))); info.Parent == queue[0] {
				queue = append(queue, info.PID)
			}
		}
	}
	t.Fatalf("process %d has no descendant called %s", pid, name)
	return 0
}

// KillTogether stops all first, so that none can clean up after another.
func KillTogether(t *testing.T, pids ...int) {
	for _, pid := range pids {
		Must(t, syscall.Kill(pid, syscall.SIGSTOP))
		Await(t, "a stop", func() bool {
			info, _ := proc.Inspect(pid)
			return info.Stopped
		})
	}
	for _, pid := range slices.Backward(pids) {
		Must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

// ResidentMiB returns the most memory that a process has had.
func ResidentMiB(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	Must(t, err)
	return Number(t, string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1])) / 1024
}
