package subprocess

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// InheritedLimits returns those that a child of this process gets.
//
// A shell is asked for two of them. Go raises its own limit on open files and gives only children the old one, and
// a process cannot read its umask without changing it for all its threads.
func InheritedLimits(ctx context.Context, starter proc.Starter) (*job.Limits, error) {
	answer, err := Query(ctx, starter, nil, "/bin/sh", "-c", "umask; ulimit -S -n")
	if err != nil {
		return nil, err
	}
	first, second, _ := strings.Cut(strings.TrimSpace(answer), "\n")
	umask, errUmask := strconv.ParseUint(first, 8, 9)
	files, errFiles := strconv.ParseUint(second, 10, 64)
	if errUmask != nil || errFiles != nil {
		return nil, fmt.Errorf("/bin/sh gave %q for its umask and ulimit -n", answer)
	}

	limits := &job.Limits{Umask: int(umask), Soft: map[int]uint64{}}
	for resource := range unix.RLIMIT_RTTIME + 1 {
		var limit unix.Rlimit
		err := unix.Getrlimit(resource, &limit)
		if err == nil {
			limits.Soft[resource] = limit.Cur
		}
	}
	limits.Soft[unix.RLIMIT_NOFILE] = files
	return limits, nil
}
