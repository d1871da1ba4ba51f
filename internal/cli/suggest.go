package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"tutti/internal/cli/config"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

// UnknownValue returns the error for a word that is none of the choices. It suggests the nearest, or else lists them.
func UnknownValue(word string, choices []string) error {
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

// distance counts insertions, deletions, replacements and swaps of neighbours. The library takes a swap for two slips,
// so each swap that brings the word nearer is made here, and counted as one.
func distance(word, other string) int {
	letters := []rune(word)
	swaps, slips := 0, levenshtein.ComputeDistance(word, other)
	for i := 1; i < len(letters); i++ {
		reversed := []rune{letters[i], letters[i-1]}
		if !strings.Contains(other, string(reversed)) {
			continue
		}

		swapped := slices.Concat(letters[:i-1], reversed, letters[i+1:])
		left := levenshtein.ComputeDistance(string(swapped), other)
		if left < slips {
			letters, swaps, slips = swapped, swaps+1, left
		}
	}
	return swaps + slips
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
		"TUTTI_OFFER", "TUTTI_GROUP", leasing.LineVariable, leasing.AttemptVariable,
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
