package container

import (
	"slices"
	"strings"
)

func ofCharliecloud(argv []string) Use {
	takesValue := func(flag string) bool {
		return slices.Contains(strings.Fields(`--bind --cd --feature --gid --join-ct --join-pid --join-tag --mount
			--storage --uid --unset-env -b -c -g -m -s -u`), flag)
	}

	// Its flags may stand on both sides of the image.
	flags, image := flagsOf(argv, 1, takesValue)
	more, _ := flagsOf(argv, image+1, takesValue)
	given := func(wanted ...string) bool {
		return slices.ContainsFunc(slices.Concat(flags, more), func(flag string) bool {
			name, _, _ := strings.Cut(flag, "=")
			return slices.Contains(wanted, name)
		})
	}

	grouped := given("--join-tag", "--join-ct", "--join-pid")
	joined := grouped || given("--join", "-j")
	u := Use{apart: !joined, joined: joined, ungrouped: joined && !grouped, ownTemp: true}
	if u.ungrouped {
		u.flagsAt = 1
	}
	return u
}

// NeedsGroup reports whether Command will name a group.
func (u Use) NeedsGroup() bool { return u.ungrouped }

// joinFlags name a group. Charliecloud would take all tasks of a Slurm step for one, and so all jobs of a pool.
func joinFlags(h Handover) []string { return []string{"--join-tag=" + h.Group, "--join-ct=" + h.Peers} }
