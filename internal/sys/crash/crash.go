// Package crash keeps the stack dumps of tutti's processes from the user. A dump goes to a file, and one line names it.
//
// Go's runtime writes a dump to descriptor 2, whatever caused it. So that descriptor is a file in memory: a Capture
// if a parent watches the process, and otherwise the Guard's.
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

// Notice is what there is to say if a process crashes.
type Notice struct {
	// File is where its dump goes.
	File string
	// Limits are those of its limits that may be the cause, in words, or "".
	Limits string
}

func newNotice(folder string) Notice {
	name := "tutti-crash-" + strings.ToLower(rand.Text()[:16]) + ".txt"
	return Notice{File: filepath.Join(folder, name), Limits: TightLimits()}
}

// Happened reports whether the dump has been written.
func (n Notice) Happened() bool {
	var stat unix.Stat_t
	return unix.Lstat(n.File, &stat) == nil && int(stat.Uid) == os.Geteuid()
}

// Fate ends a sentence about the process.
func (n Notice) Fate() string {
	if n.Limits != "" {
		return fmt.Sprintf("crashed, perhaps because %s; the dump is in %s", n.Limits, wording.Show(n.File))
	}
	return "crashed; the dump is in " + wording.Show(n.File)
}

// Capture is a child's stderr.
type Capture struct{ file *os.File }

// NewCapture returns an empty one.
func NewCapture() (Capture, error) {
	fd, err := unix.MemfdCreate("stderr", unix.MFD_CLOEXEC)
	if err != nil {
		return Capture{}, fmt.Errorf("make a file in memory: %w", err)
	}
	return Capture{os.NewFile(uintptr(fd), "stderr")}, nil
}

// Fd is for the child.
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

	notice := newNotice(folder)
	file, err := os.OpenFile(notice.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		defer file.Close()
		_, _ = fmt.Fprintln(file, "The process", job.Fate(status))
		err = c.copyTo(file)
	}
	if err != nil {
		return fmt.Sprintf("%s, but is not whole (%v)", notice.Fate(), err)
	}
	return notice.Fate()
}

// Retract empties the Capture that is this process's stderr, once tutti has put what is there in its own words.
func Retract() {
	if unix.Ftruncate(2, 0) == nil {
		_, _ = unix.Seek(2, 0, io.SeekStart)
	}
}
