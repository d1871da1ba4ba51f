package linger

import (
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func startShell(t *testing.T, script string) (pid int) {
	t.Helper()
	shell := exec.Command("sh", "-c", script)
	shell.Dir, shell.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	err := shell.Start()
	if err != nil {
		t.Fatal(err)
	}

	t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		_ = shell.Wait()
	})
	return shell.Process.Pid
}

func TestAScriptOfShortCommandsIsAlwaysAtWork(t *testing.T) {
	pid := startShell(t, "while :; do /bin/true; done")
	for look := range 1000 {
		if !isAtWork(pid) {
			t.Fatalf("it seemed to sleep at look %d", look)
		}
	}
}

func TestWhatWaitsForAnEventComesToRest(t *testing.T) {
	for _, script := range []string{
		"sleep 1000 | cat", "mkfifo p; cat p", "true & exec sleep 1000", "kill -STOP $$", "while :; do sleep 0.1; done",
	} {
		pid := startShell(t, script)
		for began := time.Now(); isAtWork(pid); time.Sleep(time.Millisecond) {
			if time.Since(began) > time.Minute {
				t.Fatalf("%s: it is still at work", script)
			}
		}
	}
}
