package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/mpilib"
	"tutti/internal/proc"
)

// RemoveSegments deletes the shared memory that killed ranks left. A file goes only if it has a name that
// an MPI library gives, is this user's, has changed since the given time and is neither open nor mapped
// anywhere. The last condition is what protects other jobs.
func (a Area) RemoveSegments(since time.Time) {
	// A rank that was killed with its parent has nobody to wait for it, and takes its time to unmap a large heap.
	const dyingLimit = 5 * time.Second
	if a.removeAbandoned(since) > 0 {
		proc.AwaitTheDying(dyingLimit)
		a.removeAbandoned(since)
	}
}

// removeAbandoned returns how many segments it left for being in use.
func (a Area) removeAbandoned(since time.Time) (inUse int) {
	segments := slices.DeleteFunc(names(a.Shared), func(name string) bool { return !mpilib.IsSegment(name) })
	if len(segments) == 0 {
		return 0
	}
	defer a.takeTurn()()
	for _, name := range segments {
		path := filepath.Join(a.Shared, name)
		if !ours(path) {
			continue
		}
		err := removeIfAbandoned(path, since)
		if errors.Is(err, unix.EAGAIN) {
			inUse++
		}
	}
	return inUse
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

// removeIfAbandoned returns EAGAIN for a file that is in use.
func removeIfAbandoned(path string, since time.Time) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)

	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	// File times come from a coarser clock than time.Now.
	if err != nil || time.Unix(stat.Ctim.Unix()).Before(since.Add(-20*time.Millisecond)) {
		return err
	}

	// The kernel grants a write lease only to the sole holder of a file.
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	if err != nil {
		return err
	}
	return unix.Unlink(path)
}
