package control_test

import (
	"testing"
	"time"

	"tutti/internal/launcher/control"
)

func TestASuspensionDoesNotCountAgainstTheGracePeriod(t *testing.T) {
	const (
		failed  = "rank 2 on b exited with status 3 (app)|"
		stopped = failed + "stopped the other 2 ranks"
		killed  = failed + "killed 2 ranks that had not ended; --grace sets the time allowed"
		begun   = "2 exits 3, wait 4000, suspend, wait 900000, "
	)
	check(t, control.Config{GraceStated: true}, []transcript{
		{"the ranks save", begun + "resume, wait 5000, 0 exits, 1 exits", "SIGTERM@0 exit@909000", 3, stopped},
		{"every node reports", begun + "suspend, resume, wait 1000, resume, wait 5000, 0 dies 9, 1 dies 9",
			"SIGTERM@0 SIGKILL@910000 exit@910000", 3, killed},
		{"the user need not wait", begun + "interrupt 2, 0 dies 9, 1 dies 9",
			"SIGTERM@0 SIGKILL@904000 exit@904000", 3, killed},
		{"a signal during a suspension", "suspend, interrupt 15, wait 10000, 0 dies 9, 1 dies 9, 2 dies 9",
			"SIGTERM@0 SIGKILL@10000 exit@10000", 143,
			"interrupted by SIGTERM|killed 3 ranks that had not ended; --grace sets the time allowed"},
	})
	check(t, control.Config{GraceStated: true, Timeout: time.Minute}, []transcript{
		{"the time limit counts", "2 exits 3, wait 4000, suspend, wait 62000, 0 dies 9, 1 dies 9",
			"SIGTERM@0 SIGKILL@66000 exit@66000", 3, killed},
	})
}

func TestAgentsThatAreSuspendedWhileTheyLeaveAreNotGivenUp(t *testing.T) {
	check(t, control.Config{}, []transcript{
		{"no verdict", "stick-agents, 0 exits, 1 exits, 2 exits, suspend, wait 900000, resume, wait 1000", "", 0, ""},
	})
}
