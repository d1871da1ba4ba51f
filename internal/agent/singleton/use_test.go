package singleton

import (
	"os"
	"testing"

	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// No pages of variables are known where a page is not of 4 KiB. This process has threads, as one with NumPy has.
func TestThreadsAloneShowNoMPIAtWork(t *testing.T) {
	use := Use{Library: mpilib.MPICH, maps: proc.Maps{{Path: "/usr/lib/libmpich.so.12"}}}
	if use.IsAtWork(os.Getpid()) {
		t.Error("a library that is only loaded is at work")
	}

	use.maps = append(use.maps, proc.Mapping{Path: "/dev/shm/mpich_shm"})
	if !use.IsAtWork(os.Getpid()) {
		t.Error("a library with shared memory is not at work")
	}
}
