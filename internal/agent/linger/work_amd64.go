package linger

import "golang.org/x/sys/unix"

// olderFileCalls are the fileCalls that later architectures lack.
var olderFileCalls = []int{unix.SYS_OPEN, unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS, unix.SYS_READLINK}
