package node

import (
	"testing"

	"golang.org/x/sys/unix"
)

const unlimited = unix.RLIM_INFINITY

func TestTheLaunchersSoftLimitHoldsWhereItIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		resource     int
		wanted, want uint64
		own          unix.Rlimit
		inJob        bool
	}{
		"raised":             {unix.RLIMIT_STACK, unlimited, unlimited, unix.Rlimit{Cur: 8, Max: unlimited}, false},
		"lowered":            {unix.RLIMIT_CORE, 0, 0, unix.Rlimit{Cur: 8, Max: 9}, false},
		"up to the hard one": {unix.RLIMIT_STACK, unlimited, 9, unix.Rlimit{Cur: 8, Max: 9}, false},
		"locked memory":      {unix.RLIMIT_MEMLOCK, 1, 8, unix.Rlimit{Cur: 8, Max: 9}, false},
		"a login's memory":   {unix.RLIMIT_AS, 1, 1, unix.Rlimit{Cur: 8, Max: 9}, false},
		"a job's memory":     {unix.RLIMIT_AS, 1, 8, unix.Rlimit{Cur: 8, Max: 9}, true},
	} {
		got := softLimit(c.resource, c.wanted, c.own, c.inJob)
		if got != c.want {
			t.Errorf("%s: got %d", name, got)
		}
	}
}

func TestOnlyAHarmfulHardLimitEarnsAWarning(t *testing.T) {
	const why = ", since that is the hard limit there"
	for _, c := range []struct {
		resource     int
		wanted, hard uint64
		want         string
	}{
		{unix.RLIMIT_STACK, unlimited, 8 << 20, "ulimit -s is 8192 and not unlimited" + why},
		{unix.RLIMIT_NOFILE, 4096, 1024, "ulimit -n is 1024 and not 4096" + why},
		{unix.RLIMIT_NOFILE, 1 << 20, 1 << 19, ""},
		{unix.RLIMIT_STACK, unlimited, unlimited, ""},
		{unix.RLIMIT_CORE, unlimited, 0, ""},
	} {
		got := shortfall(c.resource, c.wanted, c.hard)
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
