package proc

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMemoryLimit(t *testing.T) {
	const v2, v1 = "0::/a/b\n", "3:cpuset:/\n2:memory:/a\n"
	for _, c := range []struct {
		want  int64
		files map[string]string
	}{
		{machineMemory(), map[string]string{"proc/self/cgroup": v2, "sys/fs/cgroup/a/b/memory.max": "max\n"}},
		{1000, map[string]string{
			"proc/self/cgroup": v2, "sys/fs/cgroup/a/memory.max": "1000\n", "sys/fs/cgroup/a/b/memory.max": "2000\n",
		}},
		{3000, map[string]string{"proc/self/cgroup": v1, "sys/fs/cgroup/memory/a/memory.limit_in_bytes": "3000\n"}},
		{machineMemory(), map[string]string{
			"proc/self/cgroup": v1, "sys/fs/cgroup/memory/a/memory.limit_in_bytes": "9223372036854771712\n",
		}},
	} {
		root := t.TempDir()
		for path, text := range c.files {
			_ = os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o755)
			_ = os.WriteFile(filepath.Join(root, path), []byte(text), 0o644)
		}
		if got := MemoryLimit(root); got != c.want || got <= 0 {
			t.Errorf("%v: got %d, want %d", c.files, got, c.want)
		}
	}
}
