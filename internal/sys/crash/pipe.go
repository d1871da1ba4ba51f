package crash

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// Pipe takes a copy of this process's dump to a watcher, and ends with the process.
//
// It is smaller than a dump, so the process cannot exit before its watcher has begun to read. That matters under a
// scheduler, which kills the watcher as soon as this process has gone.
type Pipe struct{ reader, writer *os.File }

// PipeOwnDump returns a Pipe that drops what it cannot hold until Handed is called. The process is its only reader
// until then, and would wait for itself.
func PipeOwnDump() (Pipe, error) {
	var ends [2]int
	err := unix.Pipe2(ends[:], unix.O_CLOEXEC)
	if err != nil {
		return Pipe{}, fmt.Errorf("make the pipe for a dump: %w", err)
	}
	pipe := Pipe{os.NewFile(uintptr(ends[0]), "dump"), os.NewFile(uintptr(ends[1]), "dump")}

	const least = 1 // The kernel rounds this up to a page.
	_, _ = unix.FcntlInt(pipe.writer.Fd(), unix.F_SETPIPE_SZ, least)
	_ = unix.SetNonblock(ends[1], true)

	err = debug.SetCrashOutput(pipe.writer, debug.CrashOptions{})
	if err != nil {
		pipe.Handed()
		return Pipe{}, fmt.Errorf("set the file for a dump: %w", err)
	}
	return pipe, nil
}

// Fd returns the descriptor to pass to the watcher.
func (p Pipe) Fd() uintptr { return p.reader.Fd() }

// Handed has a dump wait for the watcher, for as long as that lives.
func (p Pipe) Handed() {
	p.reader.Close()

	// The runtime's copy of this end shares its mode.
	_ = unix.SetNonblock(int(p.writer.Fd()), false)
	p.writer.Close()
}

// AwaitDump returns when the process that made a Pipe has died. It tells that process's fate, as the end of a sentence
// about it. A crash is told while the process still lives, and again once its dump is in folder, since the rest of the
// dump may have pushed the first telling out of a log.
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
		_, errFirst := file.Write(first)
		_, errRest := io.Copy(file, io.LimitReader(pipe, maxKept))
		err = cmp.Or(errFirst, errRest)
	}

	_, _ = io.Copy(io.Discard, pipe)
	tell(crashed(path, err))
}
