package subprocess

import (
	"testing"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/proc"
)

func TestInheritedLimitsAreThoseOfThisProcess(t *testing.T) {
	defer unix.Umask(unix.Umask(0o027))
	var stack unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_STACK, &stack)

	got, err := InheritedLimits(t.Context(), proc.Alone{})
	if err != nil || got.Umask != 0o027 || got.Soft[unix.RLIMIT_STACK] != stack.Cur || got.Soft[unix.RLIMIT_NOFILE] == 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}
