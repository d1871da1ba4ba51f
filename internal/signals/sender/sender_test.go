package sender

import (
	"testing"

	"tutti/internal/sys/proc"
)

func TestTheSenderIsTheNearestDaemonOrWhatHidesIt(t *testing.T) {
	for name, c := range map[string]struct {
		// ancestors holds the name of each pid from 1 on. Each is the child of the one before, and "" is hidden.
		ancestors []string
		want      int
	}{
		"a task":           {[]string{"init", "stepd"}, 2},
		"under a wrapper":  {[]string{"init", "stepd", "bash", "time"}, 2},
		"a nested daemon":  {[]string{"init", "stepd", "sh", "stepd", "sh"}, 4},
		"with hidepid":     {[]string{"", "", "bash"}, 2},
		"inside a new pid": {[]string{"sinit", "bash"}, 0},
	} {
		got := Find("stepd", len(c.ancestors), func(pid int) (proc.Info, bool) {
			return proc.Info{Name: c.ancestors[pid-1], Parent: pid - 1}, c.ancestors[pid-1] != ""
		})
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
