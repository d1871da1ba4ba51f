package input

import (
	"fmt"
	"io"
	"os"
)

// Detach opens a regular file again at the same offset, so that a restart can rewind it without moving the caller,
// whose loop may have read on meanwhile. handBack moves the caller past what has been read, if anything has.
//
// Anything else is returned as it is, and so is a file that the user may not open.
func Detach(shared *os.File) (own *os.File, handBack func()) {
	info, err := shared.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return shared, func() {}
	}
	start, err := shared.Seek(0, io.SeekCurrent)
	if err != nil {
		return shared, func() {}
	}
	own, err = os.Open(fmt.Sprintf("/proc/self/fd/%d", shared.Fd()))
	if err != nil {
		return shared, func() {}
	}

	_, _ = own.Seek(start, io.SeekStart) // The file has told its offset, so that can be set.
	return own, func() {
		end, err := own.Seek(0, io.SeekCurrent)
		if err == nil && end != start {
			_, _ = shared.Seek(end, io.SeekStart)
		}
	}
}
