package job

import (
	"slices"
	"strings"
)

// Env is a list of NAME=value entries. A later entry overrides an earlier one.
type Env []string

// Lookup returns a variable's value, and whether it is set.
func (e Env) Lookup(name string) (string, bool) {
	for _, entry := range slices.Backward(e) {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Has reports whether a variable is set.
func (e Env) Has(name string) bool {
	_, set := e.Lookup(name)
	return set
}

// Map returns the values by name, for many look-ups.
func (e Env) Map() map[string]string {
	values := make(map[string]string, len(e))
	for _, entry := range e {
		if name, value, found := strings.Cut(entry, "="); found {
			values[name] = value
		}
	}
	return values
}

// Except returns a new Env less the variables that another one sets. Unlike Without(other.Has), its cost is linear.
func (e Env) Except(other Env) Env {
	values := other.Map()
	return e.Without(func(name string) bool {
		_, set := values[name]
		return set
	})
}

// With returns a new Env in which each name occurs once, with its last value in e and the layers.
func (e Env) With(layers ...Env) Env {
	merged := make(Env, 0, len(e))
	position := make(map[string]int, len(e))
	for _, layer := range append([]Env{e}, layers...) {
		for _, entry := range layer {
			name, _, _ := strings.Cut(entry, "=")
			if i, seen := position[name]; seen {
				merged[i] = entry
				continue
			}
			position[name] = len(merged)
			merged = append(merged, entry)
		}
	}
	return merged
}

// Without returns a new Env less the variables that match.
func (e Env) Without(match func(name string) bool) Env {
	return e.Only(func(name string) bool { return !match(name) })
}

// Only returns a new Env of the variables that match.
func (e Env) Only(match func(name string) bool) Env {
	kept := make(Env, 0, len(e))
	for _, entry := range e {
		if name, _, _ := strings.Cut(entry, "="); match(name) {
			kept = append(kept, entry)
		}
	}
	return kept
}

// Names returns a test for variable names. A pattern that ends in * matches by prefix.
func Names(patterns ...string) func(name string) bool {
	var prefixes []string
	exact := make(map[string]bool, len(patterns)) // -genvlist may name thousands
	for _, pattern := range patterns {
		if prefix, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
			prefixes = append(prefixes, prefix)
		} else {
			exact[pattern] = true
		}
	}

	return func(name string) bool {
		begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		return exact[name] || slices.ContainsFunc(prefixes, begins)
	}
}

// ThreadsFollowNode reports whether OMP_NUM_THREADS only repeats NCPUS. PBS sets both for each node, so the value then
// says nothing of the others.
func (e Env) ThreadsFollowNode() bool {
	return e.Get("NCPUS") != "" && e.Get("OMP_NUM_THREADS") == e.Get("NCPUS")
}
