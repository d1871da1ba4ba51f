package keeper

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// Containers is how to end those that a launch has started through one runtime.
type Containers struct {
	container.Remains
	Env job.Env
}

// End returns the containers that still run. Its commands may well fail, for one that is ending by itself.
func (c Containers) End(starter proc.Starter) []string {
	run := func(argv []string) []string {
		printed, _ := subprocess.Query(context.Background(), starter, c.Env, argv...)
		return strings.Fields(printed)
	}

	ids := run(c.List)
	if len(ids) == 0 {
		return nil
	}
	for _, end := range c.Ends {
		run(slices.Concat(end, ids))
	}
	return run(c.Running)
}

// NoteContainers writes in a launch's directory how to end its containers. Of the ranks' variables, which may hold
// secrets, it keeps only those that a runtime reads.
func NoteContainers(dir string, all []Containers) error {
	for i := range all {
		all[i].Env = all[i].Env.Only(container.ConfiguresRuntime)
	}
	note, err := cbor.Marshal(all)
	if err != nil {
		return err
	}

	path := filepath.Join(dir, scratch.ContainersFile)
	err = os.WriteFile(path+".new", note, 0o600)
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// EndContainersOfTheDead ends those that this user's dead launches have left on the node.
func EndContainersOfTheDead(starter proc.Starter) {
	scratch.System().EndContainers(func(note string) {
		for _, containers := range readNote(note) {
			containers.End(starter)
		}
	})
}

// readNote takes commands only from a file that nobody but this user can have written.
func readNote(path string) (all []Containers) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()

	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	if err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&0o022 != 0 {
		return nil
	}

	// Arguments and variables are bytes, and a damaged note ends nothing.
	anyBytes, _ := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	_ = anyBytes.NewDecoder(file).Decode(&all)
	return all
}
