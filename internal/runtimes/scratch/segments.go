package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// segment is a file of this user's in /dev/shm, with a name that a library gives.
type segment struct {
	name string
	id   fileID
	// changed is its ctime, and private means that it is closed to others, as most libraries make it.
	changed time.Time
	private bool
}

type fileID struct{ device, inode uint64 }

// segments lists those that have changed since the launch began.
func (d *Dir) segments() (found []segment) {
	since := d.created.Add(-20 * time.Millisecond) // File times come from a coarser clock than time.Now.
	for _, name := range names(d.area.Shared) {
		if !mpilib.IsSegment(name) {
			continue
		}

		var stat unix.Stat_t
		err := unix.Lstat(filepath.Join(d.area.Shared, name), &stat)
		changed := time.Unix(stat.Ctim.Unix())
		if err == nil && int(stat.Uid) == os.Geteuid() && !changed.Before(since) {
			found = append(found, segment{name, fileID{stat.Dev, stat.Ino}, changed, stat.Mode&0o007 == 0})
		}
	}
	return found
}

// removeSegments deletes the shared memory that the launch's killed ranks left. One that is still open or mapped
// anywhere stays.
func (d *Dir) removeSegments() {
	own := d.segments()
	if len(own) == 0 {
		return
	}
	known := d.readRecord()
	own = slices.DeleteFunc(own, func(s segment) bool { return !known.owns(s) })

	// A rank that was killed with its parent has nobody to wait for it, and takes its time to unmap a large heap.
	const dyingLimit = 5 * time.Second
	if inUse := d.area.removeAbandoned(own); len(inUse) > 0 {
		proc.AwaitTheDying(dyingLimit)
		d.area.removeAbandoned(inUse)
	}
}

// removeAbandoned returns those that it left for being in use.
func (a Area) removeAbandoned(segments []segment) (inUse []segment) {
	if len(segments) == 0 {
		return nil
	}

	defer a.takeTurn()()
	for _, s := range segments {
		err := removeIfAbandoned(filepath.Join(a.Shared, s.name))
		if errors.Is(err, unix.EAGAIN) {
			inUse = append(inUse, s)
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
func removeIfAbandoned(path string) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)

	// The kernel grants a write lease only to the sole holder of a file.
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	if err != nil {
		return err
	}
	return unix.Unlink(path)
}
