package proc

import (
	"fmt"
	"os"
	"regexp"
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

// Relabel gives another first letter to an entry among the variables that a process was started with, if it has that.
// The process must be waiting for the caller, so that it neither execs nor reads that variable meanwhile.
func Relabel(pid int, entry string, letter byte) error {
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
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
	_, err = memory.WriteAt([]byte{letter}, int64(info.environ.start)+int64(offset))
	return err
}

// HasOwnPIDs reports whether a PID namespace begins between a process and one of its ancestors, inclusive.
func HasOwnPIDs(pid, ancestor int) bool {
	isFirst := regexp.MustCompile(`(?m)^NSpid:\s+\d+\s(.*\s)?1$`)
	for pid > 1 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if isFirst.Match(status) {
			return true
		}
		if pid == ancestor {
			return false
		}

		info, _ := Inspect(pid)
		pid = info.Parent
	}
	return false
}
