// Package crash saves the dump of a process that another of tutti's watches, and words its end in one line.
//
// Go's runtime writes a dump to descriptor 2, whatever caused it. So an agent's stderr is a file in memory, which its
// keeper reads afterwards. A launcher has no such watcher, and its dump goes to the user's stderr.
package crash

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// maxKept bounds what is saved or shown of all that a process wrote to descriptor 2.
const maxKept = 64 << 20

// Capture is a file in memory that one process writes, and another reads after its end.
type Capture struct{ file *os.File }

// NewCapture returns an empty Capture, to be a child's stderr.
func NewCapture() (Capture, error) {
	fd, err := unix.MemfdCreate("stderr", unix.MFD_CLOEXEC)
	if err != nil {
		return Capture{}, fmt.Errorf("make a file in memory: %w", err)
	}
	return Capture{os.NewFile(uintptr(fd), "stderr")}, nil
}

// Fd returns the descriptor to pass to a child.
func (c Capture) Fd() uintptr { return c.file.Fd() }

// Close drops what was captured.
func (c Capture) Close() { _ = c.file.Close() }

func (c Capture) copyTo(w io.Writer) error {
	_, err := io.Copy(w, io.NewSectionReader(c.file, 0, maxKept))
	return err
}

// Settle says how a child ended, as the end of a sentence about it. If it crashed, its dump goes to a file in folder.
// If it ended in good order, what it and its libraries had to say goes to stderr.
func (c Capture) Settle(status syscall.WaitStatus, folder string, stderr io.Writer) (fate string) {
	const runtimeGaveUp = 2
	faults := []syscall.Signal{unix.SIGABRT, unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGFPE}
	if status.ExitStatus() != runtimeGaveUp && !slices.Contains(faults, status.Signal()) {
		if status.Exited() {
			_ = c.copyTo(stderr) // there is nobody else to tell
		}
		if status.ExitStatus() > job.StatusSignal {
			return "got " + job.SignalName(syscall.Signal(status.ExitStatus()-job.StatusSignal))
		}
		return job.Fate(status)
	}

	return c.save(folder, job.Fate(status))
}

// save writes the dump to a new file, below a line on how the process ended.
func (c Capture) save(folder, ending string) (fate string) {
	file, path, err := createDump(folder, ending)
	if err == nil {
		defer file.Close()
		err = c.copyTo(file)
	}
	return crashed(path, err)
}

func createDump(folder, ending string) (file *os.File, path string, err error) {
	path = filepath.Join(folder, "tutti-crash-"+strings.ToLower(rand.Text()[:16])+".txt")
	file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, _ = fmt.Fprintln(file, "The process", ending)
	}
	return file, path, err
}

// crashed takes the error with which the dump was written.
func crashed(path string, err error) (fate string) {
	fate = "crashed"
	if limits := TightLimits(); limits != "" {
		fate += ", perhaps because " + limits
	}
	fate += "; the dump is in " + wording.Show(path)
	if err != nil {
		fate += fmt.Sprintf(", but is not whole (%v)", err)
	}
	return fate
}

// Retract empties the Capture that is this process's stderr, once tutti has put what is there in its own words.
func Retract() {
	if unix.Ftruncate(2, 0) == nil {
		_, _ = unix.Seek(2, 0, io.SeekStart)
	}
}
