package local

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

const agentsPID = "exec tutti -n 1 sh -c 'echo agent $PPID; sleep 1000'"

func TestAnAgentsCrashGivesAShortVerdict(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for _, signal := range []syscall.Signal{syscall.SIGABRT, syscall.SIGSEGV} {
		job := s.Start(agentsPID)
		Must(t, syscall.Kill(Number(t, job.AwaitOutput(`agent (\d+)\n`, 1)[0][1]), signal))
		job.Wait().ReportsCrash("agent", func(path string) string { return path })
		s.AwaitNothingLeft()
	}
}

func TestALaunchersCrashGivesGosDumpAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for name, signal := range map[string]syscall.Signal{"SIGABRT": syscall.SIGABRT, "SIGSEGV": syscall.SIGSEGV} {
		job := s.Start(agentsPID)
		job.AwaitOutput("agent", 1)
		Must(t, job.Cmd.Process.Signal(signal))
		job.Wait().Exits(2).Mentions("^" + name + ": ").Mentions("^goroutine ")
		s.AwaitNothingLeft()
	}
}
