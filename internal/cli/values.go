package cli

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tutti/internal/job"
)

// maxDuration is far above any batch system's limit.
const maxDuration = 10 * 365 * 24 * time.Hour

func count(value string, least int) (int, error) {
	n, err := strconv.Atoi(value)
	switch {
	case n > job.MaxRanks:
		return 0, job.Errorf("%s is more than the limit of %d", value, job.MaxRanks)
	case err != nil || n < least:
		return 0, job.Errorf("%q is not a whole number of %d or more", value, least)
	}
	return n, nil
}

// duration reads seconds, or a number with a unit.
func duration(value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil {
		d, err = time.ParseDuration(value + "s")
	}
	if err != nil || d < 0 || d > maxDuration {
		return 0, job.Errorf("%q is not a time", value).Advise("give seconds, or a number and a unit, as in 30, 0.5 or 2m")
	}
	return d, nil
}

func boolean(value string) (bool, error) {
	return choose(value, map[string]bool{
		"1": true, "true": true, "yes": true, "on": true, "0": false, "false": false, "no": false, "off": false,
	})
}

// choose looks a word up, in any letter case.
func choose[T any](word string, choices map[string]T) (T, error) {
	chosen, known := choices[strings.ToLower(word)]
	if !known {
		return chosen, unknownValue(word, slices.Sorted(maps.Keys(choices)))
	}
	return chosen, nil
}

func absolute(dir, path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	if slices.Contains(strings.Split(path, "/"), "..") {
		return dir + "/" + path, nil // cleaning would go wrong below a symbolic link
	}
	return filepath.Join(dir, path), nil
}
