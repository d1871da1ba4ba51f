package proc

import (
	"fmt"
	"os"
	"strings"
)

// Environ returns the variables that a process was started with. It fails unless it has read them all.
//
// The kernel gives no error for a process that exits or execs during the read, only less text or none.
func Environ(pid int) ([]string, bool) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil {
		return nil, false
	}

	after, _ := Inspect(pid)
	place := after.environ
	if place.end == 0 || uint64(len(text)) != place.end-place.start {
		return nil, false
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 }), true
}

// OpenMemory opens a process's memory for reading and writing.
func OpenMemory(pid int) (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
}

// ReplaceEntry overwrites one of the variables that a process was started with, if it has that, with an entry of the
// same length. The process must be waiting for the caller, so that it neither execs nor reads that variable meanwhile.
func ReplaceEntry(pid int, entry, replacement string) error {
	memory, err := OpenMemory(pid)
	if err != nil {
		return err
	}
	defer memory.Close()

	info, _ := Inspect(pid)
	text := make([]byte, info.environ.end-info.environ.start)
	_, err = memory.ReadAt(text, int64(info.environ.start))
	if err != nil {
		return err
	}

	offset := strings.Index("\x00"+string(text), "\x00"+entry+"\x00")
	if offset < 0 {
		return nil
	}
	_, err = memory.WriteAt([]byte(replacement), int64(info.environ.start)+int64(offset))
	return err
}
