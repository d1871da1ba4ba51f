package node

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"tutti/internal/tree/wire"
)

// adoptLimits gives an agent that a remote shell started the launcher's umask and soft limits, for its ranks.
func adoptLimits(setup *wire.Setup) (warnings []string) {
	limits := setup.State.Limits
	if limits == nil || setup.Direct {
		return nil
	}
	unix.Umask(limits.Umask)
	inJob := setup.Grant.HasShell(setup.Remote) || setup.CallsBack(setup.Remote)

	for _, resource := range slices.Sorted(maps.Keys(limits.Soft)) {
		var own unix.Rlimit
		err := unix.Getrlimit(resource, &own)
		if err != nil {
			continue
		}
		wanted := limits.Soft[resource]
		if warning := shortfall(resource, wanted, own.Max); warning != "" {
			warnings = append(warnings, warning)
		}

		// Go's children get the limit on open files with which it started, so the login's script has set that one.
		if resource != unix.RLIMIT_NOFILE {
			own.Cur = softLimit(resource, wanted, own, inJob)
			_ = unix.Setrlimit(resource, &own) // any value up to the hard limit is allowed
		}
	}
	return warnings
}

// softLimit chooses between the launcher's and the node's. inJob means that the scheduler started the agent.
func softLimit(resource int, wanted uint64, own unix.Rlimit, inJob bool) uint64 {
	switch resource {
	case unix.RLIMIT_MEMLOCK, unix.RLIMIT_NPROC, unix.RLIMIT_SIGPENDING:
		// Sites keep these low on login nodes. Elsewhere that would break RDMA, or leave too few threads.
		wanted = max(wanted, own.Cur)
	case unix.RLIMIT_AS, unix.RLIMIT_DATA, unix.RLIMIT_RSS, unix.RLIMIT_CPU:
		// A scheduler works these out for each node, from its slots.
		if inJob && own.Cur != unix.RLIM_INFINITY {
			return own.Cur
		}
	}
	return min(wanted, own.Max)
}

// shortfall describes a hard limit that is below the launcher's soft one, if that is likely to harm a program.
func shortfall(resource int, wanted, hard uint64) string {
	const kibibyte, gibibyte = 1 << 10, 1 << 30
	limit := map[int]struct {
		flag         string
		enough, unit uint64
	}{
		unix.RLIMIT_STACK:   {"-s", unix.RLIM_INFINITY, kibibyte},
		unix.RLIMIT_MEMLOCK: {"-l", gibibyte, kibibyte},
		unix.RLIMIT_NOFILE:  {"-n", 1 << 16, 1},
	}[resource]
	if hard >= min(wanted, limit.enough) {
		return ""
	}

	asked := "unlimited"
	if wanted != unix.RLIM_INFINITY {
		asked = strconv.FormatUint(wanted/limit.unit, 10)
	}
	const form = "ulimit %s is %d and not %s, since that is the hard limit there"
	return fmt.Sprintf(form, limit.flag, hard/limit.unit, asked)
}
