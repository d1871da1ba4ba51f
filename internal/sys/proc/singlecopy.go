package proc

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// ForbidsSingleCopies reports whether this process, and so its children, may not call process_vm_readv at all. That is
// so under the default seccomp profile of some container runtimes.
var ForbidsSingleCopies = sync.OnceValue(func() bool {
	_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	return errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS)
})
