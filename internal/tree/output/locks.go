package output

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sys/trust"
)

const (
	// lockedByte lies beyond any data, since some file systems would keep readers from a locked range.
	lockedByte = 1 << 62
	// maxLocks is half of the kernel's usual limit on a process's mappings. Further files are checked, and not locked.
	maxLocks = 32768
)

// locksHeld counts for all launches of this process, which share that limit.
var locksHeld atomic.Int64

// locks keeps a launch's files from other launches, on any host that shares the file system's locks.
//
// A lock lasts as long as its open file does, and a launch may have more files than descriptors. So each is kept open
// by a mapping of one page, which is never touched. The kernel ends both with the process, however that dies.
type locks struct {
	mu sync.Mutex
	// held has the mapping of each file that has been taken, or nil where there could be none.
	held     map[fileID][]byte
	released bool
}

// fileID is the same for all names of a file.
type fileID struct{ device, inode uint64 }

// contents is what a launch finds where its output is to go.
type contents uint8

const (
	// ownData is nothing, or what this launch has written under another name.
	ownData contents = iota
	oldData
	notAFile
)

// take makes a file if there is none.
func (l *locks) take(path string) (contents, error) {
	destination, file, err := openToLock(path)
	switch {
	case err != nil:
		return 0, err
	case !destination.Mode.IsRegular():
		return notAFile, nil
	case file == nil:
		return oldData, nil
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	id := fileID{stat.Dev, stat.Ino}
	if l.has(id) {
		return ownData, nil
	}

	mapping, err := lock(file, path)
	if err != nil {
		return 0, err
	}
	l.keep(id, mapping)

	info, err = file.Stat() // the last writer may have added some before it let go
	if err != nil || info.Size() == 0 {
		return ownData, err
	}
	return oldData, nil
}

// openToLock gives no file for what launches may share, such as /dev/null, or for one that cannot be read and so not
// be mapped.
func openToLock(path string) (destination trust.Destination, file *os.File, err error) {
	for range 2 { // another launch may make it between the two steps
		destination, err = trust.Resolve(path)
		if err != nil || !destination.Mode.IsRegular() {
			return destination, nil, err
		}
		file, err = destination.Open(os.O_RDWR)
		if !errors.Is(err, fs.ErrExist) {
			break
		}
	}

	if errors.Is(err, fs.ErrPermission) && destination.Exists {
		return destination, nil, nil
	}
	return destination, file, err
}

// lock returns the mapping that holds the lock. It gives none, and no error, on a file system that has no locks.
func lock(file *os.File, path string) ([]byte, error) {
	request := unix.Flock_t{Type: unix.F_WRLCK, Start: lockedByte, Len: 1}
	err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &request)
	if err != nil && hasWriter(file) {
		return nil, job.Errorf("another launch is writing %s", wording.Show(path)).
			Advise("give each launch files of its own, or use --output dir=DIR, in which each takes a new folder")
	}
	if err != nil || locksHeld.Load() >= maxLocks {
		return nil, nil //nolint:nilerr // output must not depend on locks
	}

	mapping, _ := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE)
	if mapping != nil {
		locksHeld.Add(1)
	}
	return mapping, nil
}

// hasWriter tells a launch's lock from a reader's, which any other user could take.
func hasWriter(file *os.File) bool {
	holder := unix.Flock_t{Type: unix.F_RDLCK, Start: lockedByte, Len: 1}
	err := unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &holder)
	return err == nil && holder.Type == unix.F_WRLCK
}

func unlock(mapping []byte) {
	if mapping != nil {
		_ = unix.Munmap(mapping)
		locksHeld.Add(-1)
	}
}

func (l *locks) has(id fileID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, held := l.held[id]
	return held
}

// keep lets go at once of a lock that comes after the launch's end, from work that was given up.
func (l *locks) keep(id fileID, mapping []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.released {
		unlock(mapping)
		return
	}

	if l.held == nil {
		l.held = map[fileID][]byte{}
	}
	l.held[id] = mapping
}

func (l *locks) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, mapping := range l.held {
		unlock(mapping)
	}
	l.held, l.released = nil, true
}
