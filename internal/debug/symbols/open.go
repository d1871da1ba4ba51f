package symbols

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
)

var errOtherFile = errors.New("the process has mapped another file of that name")

// Open gives a frame's object as its process has it, which in a container is not this machine's file of that name.
func Open(raw frames.Raw) (*os.File, error) {
	file, err := openIn(raw.Root, raw.Object)
	if raw.ID == (frames.FileID{}) {
		return file, err
	}
	if keepIfMapped(file, raw.ID) {
		return file, nil
	}

	// A process that has only changed its root is shown with our paths, and one that has ended has no root any more.
	// A program that has been rebuilt since it began is still behind the link beside that root.
	for _, path := range []string{raw.Object, filepath.Dir(raw.Root) + "/exe"} {
		file, _ = os.Open(path)
		if keepIfMapped(file, raw.ID) {
			return file, nil
		}
	}
	return nil, errOtherFile
}

// openIn follows links as a process with that root would. An empty root is our own.
func openIn(root, path string) (*os.File, error) {
	if root == "" {
		return os.Open(path)
	}
	dir, err := unix.Open(root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)

	fd, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil { // Linux before 5.6 lacks that call. This one does the same, but refuses absolute links.
		return os.OpenInRoot(root, strings.TrimPrefix(path, "/"))
	}
	return os.NewFile(uintptr(fd), path), nil
}

// keepIfMapped closes any other file, and takes nil. It maps the file to learn its numbers, since on overlayfs and
// Btrfs those of stat differ from those in a map.
func keepIfMapped(file *os.File, want frames.FileID) bool {
	if file == nil {
		return false
	}

	var found frames.FileID
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_PRIVATE)
	if err == nil {
		found = SpaceOf(os.Getpid()).Locate(uint64(uintptr(unsafe.Pointer(&page[0]))), true).ID
		_ = unix.Munmap(page)
	}

	if found != want {
		_ = file.Close()
	}
	return found == want
}
