package scratch

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/mpilib"
)

// RemoveSegments deletes the shared memory that killed ranks left. A file goes only if it has a name that
// an MPI library gives, is this user's, has changed since the given time and is neither open nor mapped
// anywhere. The last condition is what protects other jobs.
func (a Area) RemoveSegments(since time.Time) {
	segments := slices.DeleteFunc(names(a.Shared), func(name string) bool { return !mpilib.IsSegment(name) })
	if len(segments) == 0 {
		return
	}
	defer a.takeTurn()()
	for _, name := range segments {
		if path := filepath.Join(a.Shared, name); ours(path) {
			removeIfAbandoned(path, since)
		}
	}
}

// takeTurn keeps two sweeps from each taking the other's open file for a sign of life.
// Any user can hold this lock, so the wait for it is short.
func (a Area) takeTurn() (release func()) {
	dir, err := os.Open(a.Shared)
	if err != nil {
		return func() {}
	}
	for try := 0; try < 200 && unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; try++ {
		time.Sleep(time.Millisecond)
	}
	return func() { _ = dir.Close() }
}

func removeIfAbandoned(path string, since time.Time) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	// File times come from a coarser clock than time.Now.
	if unix.Fstat(fd, &stat) != nil || time.Unix(stat.Ctim.Unix()).Before(since.Add(-20*time.Millisecond)) {
		return
	}
	// The kernel grants a write lease only to the sole holder of a file.
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK); err == nil {
		_ = unix.Unlink(path)
	}
}
