package config

import (
	"slices"
	"strings"
)

// migrate brings a config.toml of an earlier release up to date. Such files are stored, and must go on opening.
func migrate(entries []Entry) []Entry {
	// ssh-only never had an effect, so nothing takes its place.
	return slices.DeleteFunc(entries, func(entry Entry) bool { return strings.EqualFold(entry.Key, "ssh-only") })
}
