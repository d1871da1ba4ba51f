package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tutti/internal/cli/config"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

func unknownValue(word string, choices []string) error {
	failure := job.Errorf("unknown value %q", word)
	if near := nearest(word, choices, strings.ToLower); near != "" {
		return failure.Advise("did you mean %s?", near)
	}
	return failure.Advise("choose from %s", strings.Join(choices, ", "))
}

// nearest returns the choice whose plain form is fewest typing slips away, or "" if none is near.
func nearest(word string, choices []string, plain func(string) string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	best, least := "", max(1, len(word)/3)+1
	for _, choice := range choices {
		other := strings.ToLower(plain(choice))
		slips := max(len(word)-len(other), len(other)-len(word))
		if slips < least { // the distance is never less than that, and costs far more
			slips = distance(word, other)
		}
		if len(word) >= 4 && strings.HasPrefix(other, word) {
			slips = min(slips, 1)
		}
		if slips < least && slips < len(word) {
			best, least = choice, slips
		}
	}
	return best
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b string) int {
	width := len(b) + 1
	table := make([]int, 3*width) // a row needs only the two before it
	row := func(i int) []int { return table[i%3*width:][:width] }

	for i := range len(a) + 1 {
		here := row(i)
		for j := range here {
			switch {
			case i == 0 || j == 0:
				here[j] = i + j
			case a[i-1] == b[j-1]:
				here[j] = row(i - 1)[j-1]
			default:
				here[j] = min(row(i - 1)[j], here[j-1], row(i - 1)[j-1]) + 1
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					here[j] = min(here[j], row(i - 2)[j-2]+1)
				}
			}
		}
	}
	return row(len(a))[len(b)]
}

func unknownKey(key string) error {
	failure := job.Errorf("unknown key %s", wording.Show(key))
	near := nearest(strings.ReplaceAll(bare(key), "_", "-"), allSpellings(), bare)
	if near != "" {
		return failure.Advise("did you mean %s?", bare(near))
	}
	return failure.Advise("the keys are the long flags without their dashes; see tutti help settings")
}

// misspelt warns of each variable that is nearly a known one. Others may be a module file's or a build script's.
func misspelt(env job.Env, known []string) (warnings []string) {
	const prefix = "TUTTI_"
	noSetting := job.Names(
		"TUTTI_RANK", "TUTTI_SIZE", "TUTTI_LOCAL_RANK", "TUTTI_LOCAL_SIZE", "TUTTI_RESTART_COUNT", "TUTTI_ADDED",
		leasing.PoolVariable, "TUTTI_POOL_BIN", "TUTTI_DIR", "TUTTI_HOME", "TUTTI_ROOT", "TUTTI_VERSION", "TUTTI_LIB",
		"TUTTI_OFFER", "TUTTI_GROUP",
	)
	guesses := map[string]string{"TUTTI_CONFIG": config.SiteVariable, "TUTTI_N": "TUTTI_NP", "TUTTI_H": "TUTTI_HOST"}
	unprefixed := func(name string) string { return strings.TrimPrefix(name, prefix) }

	for _, entry := range env.Without(noSetting) {
		name, value, _ := strings.Cut(entry, "=")
		if value == "" || slices.Contains(known, name) {
			continue
		}
		near := cmp.Or(guesses[name], nearest(unprefixed(name), known, unprefixed))
		if near != "" {
			warnings = append(warnings, fmt.Sprintf("%s has no effect; did you mean %s?", wording.Show(name), near))
		}
	}
	return warnings
}
