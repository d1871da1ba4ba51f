package crash

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// TightLimits names the limits of this process that are low enough to explain a failure, or gives "".
func TightLimits() string {
	return describeLimits(func(resource int) uint64 {
		limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
		_ = unix.Getrlimit(resource, &limit)
		return limit.Cur
	})
}

func describeLimits(limitOf func(resource int) uint64) string {
	const kibibyte, mebibyte, gibibyte = 1 << 10, 1 << 20, 1 << 30
	var tight []string
	for _, l := range []struct {
		flag         string
		resource     int
		enough, unit uint64
	}{
		{"-u", unix.RLIMIT_NPROC, 1024, 1},
		{"-v", unix.RLIMIT_AS, 8 * gibibyte, kibibyte},
		{"-d", unix.RLIMIT_DATA, 2 * gibibyte, kibibyte},
		{"-s", unix.RLIMIT_STACK, mebibyte, kibibyte},
	} {
		if limit := limitOf(l.resource); limit < l.enough {
			tight = append(tight, fmt.Sprintf("ulimit %s is only %d", l.flag, limit/l.unit))
		}
	}
	return strings.Join(tight, " and ")
}
