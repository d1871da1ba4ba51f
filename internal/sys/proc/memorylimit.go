package proc

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// MemoryLimit returns how many bytes this process's cgroup may use, or the machine's memory if that is less.
// root is "" except in tests.
func MemoryLimit(root string) int64 {
	tightest := machineMemory()
	for _, dir := range cgroupDirs(root, "memory") {
		for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
			text, _ := os.ReadFile(dir + "/" + name)
			limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
			if err == nil && limit > 0 {
				tightest = min(tightest, limit)
			}
		}
	}
	return tightest
}

// machineMemory rounds down, since like machines differ by what their firmware and kernels keep, and should still be
// of one kind.
func machineMemory() int64 {
	const grain = 64 << 20
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info)
	bytes := int64(info.Totalram) * int64(info.Unit)
	return bytes - bytes%grain
}
