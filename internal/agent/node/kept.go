package node

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/sys/trust"
)

// keptFolder holds scripts that are the same for all of a user's jobs. It outlasts them, because a daemon or a batch
// job may have inherited its name, and anyone can make a job's own directory again once that has been removed.
type keptFolder struct {
	// files maps names to texts.
	files map[string]string
	// access is what the user must be able to do with each.
	access uint32
}

func (k keptFolder) name() string {
	sum := crc32.NewIEEE()
	for _, name := range slices.Sorted(maps.Keys(k.files)) {
		_, _ = sum.Write([]byte(name + "\x00" + k.files[name] + "\x00"))
	}
	return fmt.Sprintf("tutti-container-%08x", sum.Sum32())
}

// inCache gives the same path on all nodes, or "". It may wait for the home's file system.
func (k keptFolder) inCache(env job.Env) string {
	cache := cmp.Or(env.Get("XDG_CACHE_HOME"), filepath.Join(env.Get("HOME"), ".cache"))
	// Apptainer reads a path as a line of CSV, and PATH is split at colons.
	if !filepath.IsAbs(cache) || strings.ContainsAny(cache, ",:\"\n") {
		return ""
	}

	// Under sudo, root must not take the place of the user's own folder.
	if isOwn(filepath.Dir(cache)) {
		_ = os.Mkdir(cache, 0o700)
	}
	if !isOwn(cache) {
		return ""
	}

	// The owners of the folders above the cache are trusted, but not the owner of a link that stands for it.
	circle := trust.Around(filepath.Dir(cache))
	path := filepath.Join(cache, k.name())
	if k.isAt(path, circle) {
		return path
	}

	draft := k.write(cache, circle)
	if draft == "" {
		return ""
	}
	// Neither call replaces another node's copy, which some may be reading over NFS. A cleaner may have left gaps.
	_ = unix.Rename(draft, path)
	for name := range k.files {
		_ = os.Link(filepath.Join(draft, name), filepath.Join(path, name))
	}
	_ = os.RemoveAll(draft)
	if !k.isAt(path, circle) {
		return ""
	}
	return path
}

// inTemp leaves out TMPDIR, which often goes with the job.
func (k keptFolder) inTemp() string {
	temp := scratch.DefaultTemp()
	circle := trust.Around(temp)
	earlier, _ := filepath.Glob(filepath.Join(temp, k.name()+".*"))
	for _, path := range earlier {
		if k.isAt(path, circle) {
			return path
		}
	}
	return k.write(temp, circle)
}

// write returns the path of a new copy, or "". That has a random ending, since another user may take any other name.
func (k keptFolder) write(parent string, circle trust.Circle) string {
	folder, err := os.MkdirTemp(parent, k.name()+".*")
	if err != nil {
		return ""
	}

	for name, text := range k.files {
		err = errors.Join(err, writeScript(filepath.Join(folder, name), text))
	}
	if err != nil || !k.isAt(folder, circle) {
		_ = os.RemoveAll(folder)
		return ""
	}
	return folder
}

func writeScript(path, text string) error {
	// A child that is forked meanwhile would hold the script open for writing, and nobody could then run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(text), 0o700)
}

func (k keptFolder) isAt(folder string, circle trust.Circle) bool {
	if !isOwn(folder) {
		return false
	}

	for name, want := range k.files {
		path := filepath.Join(folder, name)
		if !circle.Admits(path) || unix.Access(path, k.access) != nil {
			return false
		}
		text, _ := os.ReadFile(path)
		if string(text) != want {
			return false
		}
	}
	return true
}

func isOwn(path string) bool {
	var status unix.Stat_t
	err := unix.Stat(path, &status)
	return err == nil && int(status.Uid) == os.Geteuid()
}
