package checks

import (
	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
)

func softLimit(resource int) uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(resource, &limit)
	return limit.Cur
}

func stackLimit(limit uint64) diagnosis.Finding {
	const usual = 8 * mebibyte
	if limit == unix.RLIM_INFINITY {
		return ok("stack", "there is no limit")
	}
	found := ok("stack", "the limit is %d KiB", limit>>10)
	if limit < usual {
		return grade(found, diagnosis.Warning, "large local arrays will crash with SIGSEGV; raise it (ulimit -s unlimited)")
	}
	return found
}

func coreFiles(limit uint64) diagnosis.Finding {
	if limit == 0 {
		return ok("core files", "they are off (ulimit -c); --backtrace needs none")
	}
	return ok("core files", "they are on")
}
