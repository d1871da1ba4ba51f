package slurm

import "testing"

func TestSrunTellsOfAKeeperThatWasKilled(t *testing.T) {
	const killed = "srun: error: n2: task 1: Killed"
	for name, c := range map[string]struct {
		lines []string
		told  bool
	}{
		"killed":         {[]string{killed}, true},
		"another node":   {[]string{"srun: error: n22: task 1: Killed"}, false},
		"exited":         {[]string{"srun: error: n2: task 1: Exited with exit code 1"}, false},
		"with its step":  {[]string{"srun: forcing job termination", killed}, false},
		"before the end": {[]string{killed, "srun: forcing job termination"}, true},
	} {
		got := killedIn(c.lines, "n2")
		if (got != "") != c.told {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
