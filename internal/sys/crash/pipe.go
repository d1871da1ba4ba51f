package crash

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// PipeOwnDump returns the reading end of a pipe that gets a copy of this process's dump, and that ends with the process.
//
// The pipe is smaller than a dump, so the process cannot exit before its watcher has begun to read. That matters under
// a scheduler, which kills the watcher as soon as this process has gone.
func PipeOwnDump() (*os.File, error) {
	var ends [2]int
	err := unix.Pipe2(ends[:], unix.O_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make the pipe for a dump: %w", err)
	}
	reader, writer := os.NewFile(uintptr(ends[0]), "dump"), os.NewFile(uintptr(ends[1]), "dump")
	defer writer.Close() // The runtime keeps a copy.

	const least = 1 // The kernel rounds this up to a page.
	_, _ = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, least)
	err = debug.SetCrashOutput(writer, debug.CrashOptions{})
	if err != nil {
		reader.Close()
		return nil, fmt.Errorf("set the file for a dump: %w", err)
	}
	return reader, nil
}

// AwaitDump returns when the process that made a pipe with PipeOwnDump has died. It tells that process's fate, as the
// end of a sentence about it. A crash is told while the process still lives, and again once its dump is in folder, since
// the rest of the dump may have pushed the first telling out of a log.
func AwaitDump(pipe io.Reader, folder string, tell func(fate string)) {
	first := make([]byte, 1)
	_, err := io.ReadFull(pipe, first)
	if err != nil {
		tell("was killed")
		return
	}

	file, path, err := createDump(folder, "crashed")
	tell(crashed(path, err))
	if err == nil {
		defer file.Close()
		_, _ = file.Write(first)
		_, _ = io.CopyN(file, pipe, maxKept)
	}
	_, _ = io.Copy(io.Discard, pipe)
	tell(crashed(path, err))
}
