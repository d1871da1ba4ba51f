package bootstrap

import (
	"syscall"
	"testing"

	"tutti/internal/start/mtls"
)

func TestAKeepersStatusTellsOfItsAgentsEnd(t *testing.T) {
	exited := func(status int) syscall.WaitStatus { return syscall.WaitStatus(status << 8) }
	for ended, want := range map[syscall.WaitStatus]string{
		exited(0):                           "",
		exited(StatusUnanswered):            "",
		syscall.WaitStatus(syscall.SIGKILL): "tutti's agent was killed by SIGKILL",
		exited(143):                         "tutti's agent was killed by SIGTERM",
		exited(2):                           "tutti's agent exited with an error, which may be in the job's stderr",
	} {
		got := FateOf(StatusOf(ended))
		if got != want || TellsOfDeath(got) != (want != "") {
			t.Errorf("%#x: got %q, want %q", ended, got, want)
		}
	}
}

func TestEveryCallerHasAStatusBelowThoseOfPBS(t *testing.T) {
	const notFound = 254
	if last := StatusConfirmed + mtls.MaxCallers - 1; last >= notFound {
		t.Errorf("the last caller has the status %d", last)
	}
}
