package node

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/sys/trust"
)

// keptFile is a script that is the same for all of a user's jobs, and outlasts them.
type keptFile struct {
	text string
	// access is what the user must be able to do with it.
	access uint32
}

// keep returns its path, or "" if there is no place for it. It may wait for the home's file system.
func (k keptFile) keep(env job.Env) string {
	path := k.inCache(env)
	if path != "" {
		return path
	}
	return k.inTemp()
}

func (k keptFile) name() string {
	return fmt.Sprintf("tutti-container-%08x", crc32.ChecksumIEEE([]byte(k.text)))
}

// inCache gives the same path on all nodes.
func (k keptFile) inCache(env job.Env) string {
	cache := cmp.Or(env.Get("XDG_CACHE_HOME"), filepath.Join(env.Get("HOME"), ".cache"))
	if !filepath.IsAbs(cache) || strings.ContainsAny(cache, ",\"\n") { // Apptainer reads a path as a line of CSV.
		return ""
	}
	path := filepath.Join(cache, k.name())
	if k.isAt(path) {
		return path
	}

	// Under sudo, root must not take the place of the user's own folder or file.
	if isOwn(filepath.Dir(cache)) {
		_ = os.Mkdir(cache, 0o700)
	}
	if !isOwn(cache) {
		return ""
	}
	draft := k.write(cache)
	if draft == "" {
		return ""
	}

	// To replace another node's copy would pull it from under those that read it over NFS.
	_ = os.Link(draft, path)
	_ = os.Remove(draft)
	if !k.isAt(path) {
		return ""
	}
	return path
}

// inTemp leaves out TMPDIR, which often goes with the job.
func (k keptFile) inTemp() string {
	const temp = "/tmp"
	earlier, _ := filepath.Glob(filepath.Join(temp, k.name()+".*"))
	for _, path := range earlier {
		if k.isAt(path) {
			return path
		}
	}
	return k.write(temp)
}

// write returns the path of a new copy, or "". That has a random ending, since another user may take any other name.
func (k keptFile) write(folder string) string {
	file, err := os.CreateTemp(folder, k.name()+".*")
	if err != nil {
		return ""
	}

	_, err = file.WriteString(k.text)
	err = errors.Join(err, file.Chmod(0o700), file.Close())
	if err != nil || !k.isAt(file.Name()) {
		_ = os.Remove(file.Name())
		return ""
	}
	return file.Name()
}

func (k keptFile) isAt(path string) bool {
	if !isOwn(path) || !trust.Around(filepath.Dir(path)).Admits(path) || unix.Access(path, k.access) != nil {
		return false
	}
	text, _ := os.ReadFile(path)
	return string(text) == k.text
}

func isOwn(path string) bool {
	var status unix.Stat_t
	err := unix.Stat(path, &status)
	return err == nil && int(status.Uid) == os.Geteuid()
}
