package local

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestLocalCrashes(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for _, signal := range []syscall.Signal{syscall.SIGABRT, syscall.SIGSEGV} {
		for _, who := range []string{"itself", "agent"} {
			job := s.Start("exec tutti -n 1 sh -c 'echo agent $PPID; sleep 1000'")
			victim := Number(t, job.AwaitOutput(`agent (\d+)\n`, 1)[0][1])
			if who == "itself" {
				victim = job.Cmd.Process.Pid
			}
			Must(t, syscall.Kill(victim, signal))
			job.Wait().ReportsCrash(who, func(path string) string { return path })
			s.AwaitNothingLeft()
		}
	}
}
