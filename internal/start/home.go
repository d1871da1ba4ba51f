package start

import (
	"path/filepath"
	"slices"

	"tutti/internal/job"
)

// Home is the environment and the working directory with which the user has started tutti on one node.
type Home struct {
	Env job.Env
	Dir string
}

// Move rewrites a request that was made at this home for another. What the request has changed since then, as the
// script of a pool may have, holds there too. A directory that it names in full stays as it is.
func (h Home) Move(spec job.Spec, to Home) job.Spec {
	before, after := h.Env.Map(), spec.Env.Map()
	changed := func(name string) bool {
		old, wasSet := before[name]
		value, isSet := after[name]
		return wasSet != isSet || old != value
	}

	moved := spec
	moved.Env = to.Env.Without(changed).With(spec.Env.Only(changed))
	isFromHome := !filepath.IsAbs(spec.AskedDir) && filepath.Clean(spec.Dir) == filepath.Join(h.Dir, spec.AskedDir)
	if !isFromHome || to.Dir == h.Dir {
		return moved
	}

	moved.Dir, moved.Apps = filepath.Join(to.Dir, spec.AskedDir), slices.Clone(spec.Apps)
	for i, app := range spec.Apps {
		if app.RelativeDir != "" {
			moved.Apps[i].Dir = filepath.Join(moved.Dir, app.RelativeDir)
		}
	}
	return moved
}
