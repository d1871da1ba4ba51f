package node

import (
	"fmt"
	"os"
	"sync"

	"tutti/internal/container"
	"tutti/internal/gpu"
	"tutti/internal/job"
	"tutti/internal/mpilib"
)

// Forwarder takes a rank's variables into the container that it starts, or that its wrapper may start.
type Forwarder struct {
	node  *Node
	shims shims

	mu sync.Mutex
	// paths has the files that have been written, by their text. Ranks with the same names share one.
	paths map[string]string
}

// Forward completes a rank's environment.
func (f *Forwarder) Forward(recipe *Recipe, env job.Env) job.Env {
	use := recipe.Container
	if use.IsEngine() { // Its container counts GPUs from 0, whichever it was given.
		env = gpu.ByUUID(env, f.node.config.root())
	}

	if use.IsScript() && recipe.Crowd {
		env = f.shims.onPath(env, f.node.Directory())
	}

	offer := use.Offer(env, recipe.Needs, recipe.Crowd)
	path := f.pathOf(offer.File)
	if path != "" {
		env = mpilib.Add(env, container.FileVariables(path))
	}
	return append(use.Forward(env, recipe.Needs), offer.Copies...)
}

// pathOf gives "" for no text, or if the file cannot be written. Most wrappers start no container, and run as well.
func (f *Forwarder) pathOf(text string) string {
	if text == "" {
		return ""
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if path, written := f.paths[text]; written {
		return path
	}

	path := fmt.Sprintf("%s/container.%d.env", f.node.Directory(), len(f.paths))
	err := os.WriteFile(path, []byte(text), 0o600)
	if err != nil {
		return ""
	}
	f.paths[text] = path
	return path
}
