package proc

import (
	"fmt"
	"os"
	"slices"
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

// HasUnreadTCP reports whether bytes wait in one of a process's TCP connections.
func HasUnreadTCP(pid int) bool {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		descriptor, _ := strconv.Atoi(entry.Name())
		socket, err := CopyDescriptor(pid, descriptor)
		if err != nil {
			return false
		}
		defer unix.Close(socket)

		protocol, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PROTOCOL)
		if protocol != unix.IPPROTO_TCP {
			return false
		}
		unread, _ := unix.IoctlGetInt(socket, unix.SIOCINQ)
		return unread > 0
	})
}
