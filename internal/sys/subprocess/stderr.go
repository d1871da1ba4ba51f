package subprocess

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// untilDeadline ends a pipe at its deadline.
type untilDeadline struct{ file *os.File }

func (u untilDeadline) Read(p []byte) (int, error) {
	n, err := u.file.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, io.EOF
	}
	return n, err
}

// remainder is what is still in a pipe after its deadline, which a busy machine may reach before the first read.
type remainder struct {
	file *os.File
	read int
}

func (r *remainder) Read(p []byte) (n int, err error) {
	const pipeSize = 1 << 16
	raw, err := r.file.SyscallConn()
	if err == nil && r.read < pipeSize {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	r.read += n
	return n, nil
}
