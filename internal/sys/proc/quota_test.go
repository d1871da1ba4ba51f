package proc

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCPUQuota(t *testing.T) {
	for want, files := range map[float64]map[string]string{
		0:   {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n"},
		1.5: {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/cpu.max": "150000 100000\n", "sys/fs/cgroup/a/b/cpu.max": "400000 100000\n"},
		2: {
			"proc/self/cgroup":                            "3:cpuset:/\n2:cpu,cpuacct:/docker/1\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "200000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		},
	} {
		root := t.TempDir()
		for path, text := range files {
			_ = os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o755)
			_ = os.WriteFile(filepath.Join(root, path), []byte(text), 0o644)
		}
		if got := CPUQuota(root); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
