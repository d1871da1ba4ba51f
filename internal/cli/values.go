package cli

import (
	"cmp"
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

// inUnits rewrites Open MPI's m:s, h:m:s and d:h:m:s, and leaves any other text as it is.
func inUnits(value string) string {
	fields := strings.Split(value, ":")
	notNumber := func(field string) bool { return !isNumber(field) || len(field) > 9 }
	if len(fields) < 2 || len(fields) > 4 || slices.ContainsFunc(fields, notNumber) {
		return value
	}

	seconds, units := 0, []int{24 * 3600, 3600, 60, 1}[4-len(fields):]
	for i, field := range fields {
		n, _ := strconv.Atoi(field)
		seconds += n * units[i]
	}
	return strconv.Itoa(seconds) + "s"
}

// duration reads seconds, a number with a unit, or h:m:s.
func duration(value string) (time.Duration, error) {
	d, err := time.ParseDuration(inUnits(value))
	if err != nil {
		d, err = time.ParseDuration(value + "s")
	}
	if err != nil || d < 0 || d > maxDuration {
		return 0, job.Errorf("%q is not a time", value).
			Advise("give seconds, a number and a unit, or h:m:s, as in 30, 2m or 1:30:00")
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
		return chosen, UnknownValue(word, slices.Sorted(maps.Keys(choices)))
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

// workingDirectory gives a path as a shell's PWD would. It resolves ".." only where this machine has the folder.
func workingDirectory(dir, path string) (string, error) {
	path, err := absolute(dir, path)
	if err != nil || !slices.Contains(strings.Split(path, "/"), "..") {
		return filepath.Clean(path), err
	}

	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path), nil
}
