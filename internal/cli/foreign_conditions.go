package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
)

// The functions of this file say whether a setting that tutti cannot follow could change a launch's result.
// They run once the whole command line is known.

func heedsAllocation(p *parser) bool {
	return p.Schedulers.IsAllocated(p.Env) && !p.Command.IgnoresAllocation
}

func usesAllocation(p *parser, _ string) bool {
	c := &p.Command
	return heedsAllocation(p) && len(c.Hosts) == 0 && c.Method != job.LocalOnly && p.Env.Get(leasing.PoolVariable) == ""
}

// components reads one of Open MPI's lists of them, which a ^ negates.
func components(list string) (names []string, excluded bool) {
	list, excluded = strings.CutPrefix(strings.ToLower(list), "^")
	return strings.Split(list, ","), excluded
}

func mayUseOtherNodes(p *parser, _ string) bool {
	return len(p.Command.Hosts) > 0 || heedsAllocation(p) || p.Env.Get(leasing.PoolVariable) != ""
}

func hasRankfile(p *parser, _ string) bool { return len(p.Command.Spec.Policy.Rankfile) > 0 }

func leavesGPUsOpen(p *parser, _ string) bool { return !p.Command.Spec.Policy.ChoosesGPUs() }

func hasTimeLimit(p *parser, _ string) bool { return p.Command.Timeout > 0 }

func endsAtAFailure(p *parser, _ string) bool {
	settings := p.Command.Settings
	return settings.MaxRestarts == 0 && !settings.Tolerant
}

// wrapsTheDaemon tells a command that changes where ranks run, as a container's does, from the daemon's mere path.
func wrapsTheDaemon(_ *parser, command string) bool {
	words := strings.Fields(command)
	return len(words) != 1 || !slices.Contains([]string{"orted", "prted"}, filepath.Base(words[0]))
}
