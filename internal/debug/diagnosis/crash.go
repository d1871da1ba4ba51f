package diagnosis

import (
	"slices"
	"syscall"

	"tutti/internal/job"
)

// Crash is where a rank was when it crashed.
type Crash struct {
	Proc job.Proc
	// Frames go from the innermost out, as in "update_halo at solver.c:212".
	Frames []string
	// NoLines means that the program has no debug information.
	NoLines bool
	// Problem is why there are no Frames.
	Problem string
	// Signal is what the process died of. It is zero for frames that a rank has printed.
	Signal syscall.Signal
	// Child is nil if the process is the rank's own, or is not known.
	Child *CrashedChild
	// Earlier means that the rank itself was killed by something else.
	Earlier bool
}

// CrashedChild is a process below a rank.
type CrashedChild struct {
	Name string
	PID  int
}

// IsCrash reports whether a signal comes of a program's own fault.
func IsCrash(signal syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{
		syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSYS,
	}, signal)
}
