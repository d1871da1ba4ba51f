package proc

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupDirs returns this process's directory for a controller and those above it, in cgroups 1 and 2.
// In a container only the upper ones may exist.
func cgroupDirs(root, controller string) []string {
	var dirs []string
	text, _ := os.ReadFile(root + "/proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || !path.IsAbs(fields[2]) || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), controller) {
			continue
		}
		for dir := path.Clean(fields[2]); ; dir = path.Dir(dir) {
			if dirs = append(dirs, path.Join(root, "/sys/fs/cgroup", fields[1], dir)); dir == "/" {
				break
			}
		}
	}
	return dirs
}

// CPUQuota returns the tightest limit on this process's processor time, in CPUs, or 0. root is "" except in tests.
func CPUQuota(root string) float64 {
	tightest := 0.0
	for _, dir := range cgroupDirs(root, "cpu") {
		var words []string
		for _, name := range []string{"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"} {
			text, _ := os.ReadFile(dir + "/" + name)
			words = append(words, strings.Fields(string(text))...)
		}
		if len(words) != 2 {
			continue
		}
		quota, _ := strconv.ParseFloat(words[0], 64)
		period, _ := strconv.ParseFloat(words[1], 64)
		if quota > 0 && period > 0 && (tightest == 0 || quota/period < tightest) {
			tightest = quota / period
		}
	}
	return tightest
}
