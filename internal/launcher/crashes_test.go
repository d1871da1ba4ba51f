package launcher

import (
	"strings"
	"syscall"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
)

func TestPrintedFramesAreTheRanksOnlyIfItDiedOfACrash(t *testing.T) {
	rank := job.Proc{Job: job.First}
	for signal, want := range map[syscall.Signal]string{
		syscall.SIGSEGV: "  rank 0 crashed in:", syscall.SIGKILL: "  before that, a process of rank 0 crashed in:",
	} {
		var known crashes
		known.add(&diagnosis.Crash{Proc: rank, Frames: []string{"main"}})

		failure := &job.Failure{Cause: job.CauseSignal, Status: job.StatusSignal + int(signal), Proc: &rank}
		if got := verdict.Crash(known.take(failure)); !strings.HasPrefix(got, want) {
			t.Errorf("%v: got %q, want %q first", signal, got, want)
		}
	}
}
