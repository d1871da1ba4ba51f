package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/mpilib"
)

// Forwarder takes a rank's variables into the container that it starts, or that its wrapper may start.
type Forwarder struct {
	node  *Node
	shims shims

	// script is the path of container.OfferScript, or "". scriptIsLocal means that other nodes lack it.
	script        string
	scriptIsLocal bool
	keepScript    sync.Once

	mu sync.Mutex
	// folders has the offers that have been written, by their entries. Ranks with the same names share one.
	folders map[string]string
}

// scriptVariables name container.OfferScript to the runtimes. Its file outlasts the job, because they do not start
// without it, and a daemon may have inherited the name.
func (f *Forwarder) scriptVariables(env job.Env) job.Env {
	if container.NamesOwnFile(env) {
		return nil
	}

	f.keepScript.Do(func() {
		defer f.node.config.Step("looking in the cache folder")()
		f.writeScript(env)
	})
	if f.script == "" {
		return nil
	}
	return container.FileVariables(f.script)
}

func (f *Forwarder) writeScript(env job.Env) {
	const name = "variables"
	kept := keptFolder{files: map[string]string{name: container.OfferScript}, access: unix.R_OK}
	folder := kept.inCache(env)
	if folder == "" {
		folder, f.scriptIsLocal = kept.inTemp(), true
	}

	if folder != "" {
		f.script = filepath.Join(folder, name)
	}
}

// Forward completes a rank's environment.
func (f *Forwarder) Forward(recipe *Recipe, env job.Env) job.Env {
	use := recipe.Container
	if use.IsEngine() { // Its container counts GPUs from 0, whichever it was given.
		env = gpu.ByUUID(env, f.node.config.root())
	}
	if !use.IsWrapper() {
		return use.Forward(env, recipe.Needs)
	}

	folder := f.folderOf(container.OfferOf(env, recipe.Needs, recipe.Crowd))
	if folder == "" {
		return env
	}
	return mpilib.Add(env, job.Env{container.OfferVariable + "=" + folder})
}

// folderOf gives "" if the offer cannot be written. Most wrappers start no container, and run as well.
func (f *Forwarder) folderOf(offer container.Offer) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := strings.Join(offer.Entries, " ")
	if folder, tried := f.folders[key]; tried {
		return folder
	}

	// Whoever makes the job's directory again after its end cannot guess the last part, and so cannot offer anything.
	// That part is only in variables. The lists, whose paths a command line shows, lie above it.
	folder := fmt.Sprintf("%s/offer.%d/%s", f.node.Directory(), len(f.folders), rand.Text())
	err := writeOffer(folder, offer)
	if err != nil {
		folder = ""
	}
	f.folders[key] = folder
	return folder
}

func writeOffer(entries string, offer container.Offer) error {
	folder := filepath.Dir(entries)
	err := errors.Join(
		os.MkdirAll(entries, 0o700),
		os.WriteFile(filepath.Join(folder, container.OfferList), []byte(offer.List), 0o600),
		os.WriteFile(filepath.Join(folder, container.OfferSettings), []byte(offer.Settings), 0o600),
	)
	for _, entry := range offer.Entries {
		err = errors.Join(err, os.WriteFile(filepath.Join(entries, entry), nil, 0o600))
	}
	return err
}
