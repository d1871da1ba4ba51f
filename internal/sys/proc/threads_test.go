package proc

import (
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestThreadsBeginWithTheMainOne(t *testing.T) {
	own := unix.Gettid()
	got := Threads(os.Getpid())
	if slices.Index(got, os.Getpid()) != 0 || !slices.Contains(got, own) {
		t.Errorf("got %v, want %d first, and %d among them", got, os.Getpid(), own)
	}
}

func TestSwitchesAreThoseThatTheKernelCounts(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Nanosleep(&unix.Timespec{Nsec: 1_000_000}, nil)

	var before, after unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &before)
	got := SwitchesOf(unix.Gettid())
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &after)

	between := func(count int, least, most int64) bool { return least <= int64(count) && int64(count) <= most }
	if !between(got.Voluntary, before.Nvcsw, after.Nvcsw) || !between(got.Involuntary, before.Nivcsw, after.Nivcsw) {
		t.Errorf("got %+v, want %d to %d and %d to %d", got, before.Nvcsw, after.Nvcsw, before.Nivcsw, after.Nivcsw)
	}
}
