package proc

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// CopyDescriptor gives the caller one of another process's open files. The caller must close it.
func CopyDescriptor(pid, descriptor int) (int, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, descriptor, 0)
}

// StatDescriptor gives zeros for one that is closed or hidden. It asks no file server, since that could block.
func StatDescriptor(pid, descriptor int) (file unix.Statx_t) {
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor)
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &file)
	return file
}

// IsTerminal tells the program's end of a pseudo-terminal, whose number is its minor one.
func IsTerminal(file unix.Statx_t) bool {
	const terminals = 136
	return file.Mode&unix.S_IFMT == unix.S_IFCHR && file.Rdev_major == terminals
}

// OwnTerminals gives the numbers of the pseudo-terminals of which this process holds either end.
func OwnTerminals() map[uint32]bool {
	const masterMajor, masterMinor = 5, 2
	numbers := map[uint32]bool{}
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		descriptor, _ := strconv.Atoi(entry.Name())
		file := StatDescriptor(os.Getpid(), descriptor)
		if IsTerminal(file) {
			numbers[file.Rdev_minor] = true
		}
		if file.Rdev_major != masterMajor || file.Rdev_minor != masterMinor {
			continue
		}

		number, err := unix.IoctlGetUint32(descriptor, unix.TIOCGPTN)
		if err == nil {
			numbers[number] = true
		}
	}
	return numbers
}
