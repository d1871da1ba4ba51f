package takeover

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/trust"
)

// lockLimit ends the wait for a file's lock, which anyone who can read the file could hold.
const lockLimit = 2 * time.Second

// lock makes the nodes take turns, until the file is closed. On NFS, taking it also fetches the file's present size,
// without which appends from two nodes overwrite each other. A file system that has no locks is used without.
func lock(file *os.File) {
	for end := time.Now().Add(lockLimit); time.Now().Before(end); time.Sleep(time.Millisecond) {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return
		}
	}
}

// open never makes a file unless told to. One that is missing here lies on another node's own disk.
func open(path string, create bool, flags int) (trust.Destination, *os.File, error) {
	destination, err := trust.Resolve(path)
	switch {
	case err != nil:
		return destination, nil, err
	case !destination.Exists && !create:
		return destination, nil, os.ErrNotExist
	case destination.Exists && !destination.Mode.IsRegular():
		return destination, nil, errors.New("it is no regular file")
	}

	file, err := destination.Open(flags)
	return destination, file, err
}

func appendTo(path string, create bool, data []byte) error {
	if create {
		_ = trust.MakeFolders(filepath.Dir(path), "") // Opening the file says what is wrong.
	}
	_, file, err := open(path, create, os.O_APPEND)
	if err != nil {
		return err
	}

	lock(file)
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// hasGained reports whether a line is near the end of a file, and beyond the size that this once had.
func hasGained(path string, size int64, line string) bool {
	const near = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()

	end, _ := file.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(file, max(size, end-near), near))
	return strings.Contains(string(text), line)
}

// rewrite replaces a file by what some change makes of it, with no other node's change in between.
func rewrite(path string, change func([]byte) ([]byte, error)) error {
	for {
		destination, file, err := open(path, true, os.O_RDWR)
		if errors.Is(err, os.ErrExist) { // Another node has just made it.
			continue
		}
		if err != nil {
			return err
		}

		lock(file)
		done, err := rewriteLocked(destination, file, change)
		_ = file.Close()
		if done {
			return err
		}
	}
}

// rewriteLocked is not done if another node has replaced the file while this one waited for the lock.
func rewriteLocked(to trust.Destination, file *os.File, change func([]byte) ([]byte, error)) (done bool, err error) {
	locked, _ := file.Stat()
	present, err := os.Stat(to.Path)
	if err != nil {
		return true, err
	}
	if !os.SameFile(locked, present) {
		return false, nil
	}

	text, err := io.ReadAll(file)
	if err == nil {
		text, err = change(text)
	}
	if err == nil {
		to.Exists = true
		err = to.Replace(text)
	}
	return true, err
}
