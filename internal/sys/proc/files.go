package proc

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Channel joins this process to a child. Our end works with Go's poller and deadlines; the child's end blocks.
type Channel struct {
	Ours   *os.File
	Theirs uintptr
}

// Handed closes our copy of the child's end.
func (c Channel) Handed() {
	if c.Ours != nil {
		_ = unix.Close(int(c.Theirs))
	}
}

// Discard closes both ends of a channel that no child got.
func (c Channel) Discard() {
	if c.Ours != nil {
		c.Handed()
		_ = c.Ours.Close()
	}
}

func channel(ours, theirs int) Channel {
	return Channel{Ours: Pollable(ours), Theirs: uintptr(theirs)}
}

// Pollable wraps a descriptor that no other process reads or writes, so that Close and deadlines interrupt it.
func Pollable(fd int) *os.File {
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
	return os.NewFile(uintptr(fd), "pipe")
}

// PipeFrom returns a pipe that the child writes.
func PipeFrom() (Channel, error) { return pipe(0) }

// PipeTo returns a pipe that the child reads.
func PipeTo() (Channel, error) { return pipe(1) }

func pipe(ours int) (Channel, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return Channel{}, fmt.Errorf("make a pipe: %w", err)
	}
	return channel(ends[ours], ends[1-ours]), nil
}

// SocketPair returns a two-way channel.
func SocketPair() (Channel, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return Channel{}, fmt.Errorf("make a socket pair: %w", err)
	}
	return channel(ends[0], ends[1]), nil
}

// TerminalFrom returns a pseudo-terminal that passes the child's output on unchanged.
func TerminalFrom(rows, columns uint16) (Channel, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return Channel{}, fmt.Errorf("open a terminal: %w", err)
	}
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err == nil {
		modes.Oflag &^= unix.OPOST
		err = errors.Join(unix.IoctlSetTermios(master, unix.TCSETS, modes), unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0),
			unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
	}
	if err == nil {
		slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
		if errno == 0 {
			return channel(master, int(slave)), nil
		}
		err = errno
	}
	_ = unix.Close(master)
	return Channel{}, fmt.Errorf("set up a terminal: %w", err)
}

// ReserveDescriptors grows the table of descriptors in one step. In a process with threads, the kernel stalls whoever
// opens a file for about 15 ms at each doubling.
func ReserveDescriptors(n int) {
	const initial, most = 64, 1 << 16
	var limit unix.Rlimit
	if n < initial || unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	if fd, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, int(min(uint64(n), most, limit.Cur-1))); err == nil {
		_ = unix.Close(fd)
	}
}

// Unused in Command.Files leaves a descriptor closed.
const Unused = ^uintptr(0)

// Inheritance returns the Files entries from descriptor 3 up to a spare one, which comes next.
// Descriptors that the user's shell opened, as with 3<file, pass through. The spare one is above
// those that shell scripts redirect, so that a wrapper's `exec 3>&1` does not replace it.
func Inheritance() []uintptr {
	const lowestSpare = 16
	var files []uintptr
	for fd := uintptr(3); ; fd++ {
		flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0)
		switch {
		case err == nil && flags&unix.FD_CLOEXEC == 0:
			files = append(files, fd)
		case fd >= lowestSpare:
			return files
		default:
			files = append(files, Unused)
		}
	}
}

// Claim moves a standard descriptor out of the way of C libraries and children, and puts /dev/null in its place.
func Claim(fd int) (int, error) {
	moved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return 0, fmt.Errorf("duplicate descriptor %d: %w", fd, err)
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	defer unix.Close(null)
	return moved, unix.Dup3(null, fd, 0)
}
