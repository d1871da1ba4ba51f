package input

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The caller shares the descriptor of stdin, so nothing here may make it non-blocking.

// readMode says whether a read takes its data from the pipe.
type readMode bool

const (
	leave  readMode = false
	remove readMode = true
)

// readNow reads a pipe or a socket without blocking. It gives 0 and no error if that is empty for now.
func readNow(file *os.File, socket bool, buffer []byte, mode readMode) (int, error) {
	read := readPipeNow
	if socket {
		read = readSocketNow
	}

	n, err := read(int(file.Fd()), buffer, mode)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return 0, nil
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func readSocketNow(fd int, buffer []byte, mode readMode) (int, error) {
	flags := unix.MSG_DONTWAIT
	if mode == leave {
		flags |= unix.MSG_PEEK
	}
	n, _, err := unix.Recvfrom(fd, buffer, flags)
	return n, err
}

// readPipeNow goes through a pipe of its own, since only tee and splice can leave data or promise not to block.
func readPipeNow(fd int, buffer []byte, mode readMode) (int, error) {
	var own [2]int
	err := unix.Pipe2(own[:], unix.O_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(own[0])
	defer unix.Close(own[1])
	_, _ = unix.FcntlInt(uintptr(own[1]), unix.F_SETPIPE_SZ, window) // A smaller pipe only takes more rounds.

	var n int64
	if mode == leave {
		n, err = unix.Tee(fd, own[1], len(buffer), unix.SPLICE_F_NONBLOCK)
	} else {
		n, err = unix.Splice(fd, nil, own[1], nil, len(buffer), unix.SPLICE_F_NONBLOCK)
	}
	if err != nil || n == 0 {
		return 0, err
	}
	return unix.Read(own[0], buffer[:n])
}

// widen lets a pipe hold a whole window, since each takes a round trip to the rank's node.
func widen(pipe *os.File) {
	size, err := unix.FcntlInt(pipe.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil && size < window {
		_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, window)
	}
}

// isWriteOnly tells the error of a stdin that nohup has opened for writing.
func isWriteOnly(err error) bool { return errors.Is(err, unix.EBADF) }

// waiter waits for input in a way that the end of a context can interrupt.
type waiter struct {
	ended, end *os.File
	stop       func() bool
}

func newWaiter(ctx context.Context) (waiter, error) {
	ended, end, err := os.Pipe()
	if err != nil {
		return waiter{}, err
	}
	return waiter{ended: ended, end: end, stop: context.AfterFunc(ctx, func() { _ = end.Close() })}, nil
}

func (w waiter) close() {
	w.stop()
	_ = w.end.Close()
	_ = w.ended.Close()
}

// awaitInput returns true when a read would not block, and false when the context has ended.
func (w waiter) awaitInput(file *os.File) bool {
	for {
		polls := []unix.PollFd{
			{Fd: int32(file.Fd()), Events: unix.POLLIN}, {Fd: int32(w.ended.Fd()), Events: unix.POLLIN},
		}
		_, err := unix.Poll(polls, -1)
		if !errors.Is(err, unix.EINTR) {
			return polls[1].Revents == 0
		}
	}
}

func sendDevice(ctx context.Context, file *os.File, buffer []byte, deliver func([]byte) bool) error {
	waiter, err := newWaiter(ctx)
	if err != nil {
		return err
	}
	defer waiter.close()

	for waiter.awaitInput(file) {
		if inBackground(file) {
			time.Sleep(100 * time.Millisecond)
			continue
		}

		n, err := unix.Read(int(file.Fd()), buffer)
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EAGAIN):
		case err != nil:
			return err
		case n == 0 || !deliver(buffer[:n]):
			return nil
		}
	}
	return nil
}

// inBackground is true of a terminal whose reading would stop this process.
func inBackground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}
