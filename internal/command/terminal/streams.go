package terminal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Stream writes to stdout or stderr. It copes with a descriptor that another process has made non-blocking, and
// reports a closed pipe as an error where package os would exit.
type Stream struct{ File *os.File }

func (s Stream) Write(data []byte) (written int, err error) {
	fd := int(s.File.Fd())
	for written < len(data) {
		n, err := unix.Write(fd, data[written:])
		switch {
		case err == nil:
			written += n
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return written, err
		}
	}
	return written, nil
}

// Together reports whether two files are one.
func Together(one, other *os.File) bool {
	first, errFirst := one.Stat()
	second, errSecond := other.Stat()
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
