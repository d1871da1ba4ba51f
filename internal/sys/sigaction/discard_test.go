package sigaction

import (
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

func TestADiscardedSignalStillKillsAChild(t *testing.T) {
	const number = syscall.Signal(34) // for which Go has no handler
	before := Swap(number, nil)
	defer Swap(number, &before)
	Discard(number)

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), number)

	child := exec.Command("sh", "-c", "kill -34 $$")
	_ = child.Run()
	if got := child.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != number {
		t.Errorf("the child ended with %v", child.ProcessState)
	}
}
