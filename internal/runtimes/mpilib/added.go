package mpilib

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"tutti/internal/job"
)

// addedVariable tells a launch that a rank starts which settings are tutti's. It has the form of a URL's query. A name
// has the value that tutti gave it, and then the user's if that was overridden.
const addedVariable = "TUTTI_ADDED"

// Add puts settings that hold for this launch only into an environment, with a record of them.
func Add(env, settings job.Env) job.Env {
	record, _ := url.ParseQuery(env.Get(addedVariable))
	for _, entry := range settings.With() {
		name, value, _ := strings.Cut(entry, "=")
		values := []string{value}
		if earlier, recorded := record[name]; recorded {
			values = append(values, earlier[1:]...)
		} else if users, set := env.Lookup(name); set {
			values = append(values, users)
		}
		record[name] = values
	}
	return env.With(settings, job.Env{addedVariable + "=" + record.Encode()})
}

// Undo returns the variables to unset, and then those to set, to take an outer launch's settings out of an environment.
// One that has been changed since is the user's.
func Undo(env job.Env) (unset []string, restore job.Env) {
	text, nested := env.Lookup(addedVariable)
	if !nested {
		return nil, nil
	}

	record, _ := url.ParseQuery(text) // what can be read of a damaged one still holds
	for _, name := range slices.Sorted(maps.Keys(record)) {
		values := record[name]
		if current, set := env.Lookup(name); !set || current != values[0] {
			continue
		}
		unset = append(unset, name)
		if len(values) > 1 {
			restore = append(restore, name+"="+values[1])
		}
	}
	return append(unset, addedVariable), restore
}

// added returns the entry of a variable if tutti has set it, or else "".
func added(env job.Env, name string) string {
	unset, _ := Undo(env)
	if !slices.Contains(unset, name) {
		return ""
	}
	return name + "=" + env.Get(name)
}
