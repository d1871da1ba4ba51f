// Package scratch owns the files that a launch puts on a node, and removes those that dead launches left.
//
// An agent, and any task of srun that runs a rank for it, holds a shared lock on its directory, so one that can be
// locked outright is stale. A link to it in /dev/shm lets a later launch find it under any TMPDIR.
package scratch

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Area is the pair of places where launches keep files.
type Area struct {
	Temp   string
	Shared string
}

const sharedMemory = "/dev/shm"

// System returns this node's places.
func System() Area {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil || !isWritable(temp) {
		temp = DefaultTemp()
	}
	return Area{Temp: temp, Shared: sharedMemory}
}

// DefaultTemp is the place for temporary files apart from TMPDIR. A container with a read-only root has only /dev/shm.
func DefaultTemp() string {
	const usual = "/tmp"
	if !isWritable(usual) && isWritable(sharedMemory) {
		return sharedMemory
	}
	return usual
}

func isWritable(dir string) bool { return unix.Access(dir, unix.W_OK|unix.X_OK) == nil }

// Dir is a launch's private directory on one node.
type Dir struct {
	Path    string
	area    Area
	lock    *os.File
	created time.Time
}

// prefix holds the host as well as the user, because TMPDIR may be shared by nodes whose locks are not.
func prefix() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("tutti-%d-%08x-", os.Geteuid(), crc32.ChecksumIEEE([]byte(host)))
}

// Create makes and locks a directory.
func (a Area) Create() (*Dir, error) {
	// A sweep can take a new directory for stale before it is locked. The next one is then tried.
	for range 100 {
		now := time.Now()
		name := prefix() + strconv.FormatInt(now.Unix(), 36) + "-" + strings.ToLower(rand.Text()[:8])
		d := &Dir{Path: filepath.Join(a.Temp, name), area: a, created: now}
		if err := os.Mkdir(d.Path, 0o700); err != nil {
			return nil, fmt.Errorf("make a temporary directory: %w", err)
		}
		var err error
		d.lock, err = lock(d.Path, unix.LOCK_SH)
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// Other errors mean a file system without locks. Its directories are never taken for stale.
		_ = os.Symlink(d.Path, filepath.Join(a.Shared, name))
		return d, nil
	}
	return nil, fmt.Errorf("make a temporary directory: something keeps removing it from %s", a.Temp)
}

// Hold keeps another process's directory from being swept, and with it the note that the launch's shared memory is
// still to be removed, until release is called or this process dies.
func Hold(path string) (release func()) {
	held, err := lock(path, unix.LOCK_SH)
	if err != nil {
		return func() {} // it is already being removed, or its file system has no locks
	}
	return func() { _ = held.Close() }
}

func lock(path string, kind int) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(dir.Fd()), kind|unix.LOCK_NB)
	if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// Remove deletes the directory, and the shared memory and folders that the launch's dead ranks left.
func (d *Dir) Remove() {
	d.removeSegments()
	d.removeSessions()
	_ = os.RemoveAll(d.Path)
	if link := filepath.Join(d.area.Shared, filepath.Base(d.Path)); link != d.Path {
		_ = os.Remove(link)
	}
	if d.lock != nil {
		_ = d.lock.Close()
	}
}

// Discard removes the directory of a launch that is known to be dead, though its lock may not have gone yet.
func (a Area) Discard(path string) {
	if slices.Contains(a.Launches(), path) {
		(&Dir{Path: path, area: a, created: time.Now()}).Remove()
	}
}

// ContainersFile lies in a launch's directory, and says how to end containers that may have outlived the launch.
const ContainersFile = "containers"

func hasContainers(path string) bool {
	_, err := os.Lstat(filepath.Join(path, ContainersFile))
	return err == nil
}

// RemoveStale removes what this user's dead launches left on this node. A launch's files stay until EndContainers.
func (a Area) RemoveStale() {
	for _, path := range slices.DeleteFunc(a.Launches(), hasContainers) {
		if dead := a.claimIfDead(path); dead != nil {
			dead.Remove()
		}
	}
}

// EndContainers gives each dead launch's ContainersFile to a function, and then removes that file.
func (a Area) EndContainers(end func(note string)) {
	for _, path := range a.Launches() {
		if !hasContainers(path) {
			continue
		}
		dead := a.claimIfDead(path)
		if dead == nil {
			continue
		}

		note := filepath.Join(path, ContainersFile)
		end(note)
		_ = os.Remove(note)
		_ = dead.lock.Close()
	}
}

// claimIfDead locks a launch's directory, or returns nil.
func (a Area) claimIfDead(path string) *Dir {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), prefix()), "-")
	seconds, err := strconv.ParseInt(stamp, 36, 64)
	if err != nil {
		return nil
	}

	held, err := lock(path, unix.LOCK_EX)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return &Dir{Path: path, area: a, lock: held, created: time.Unix(seconds, 0)}
}

// Launches returns the directories of this user's launches on this node, living or dead.
func (a Area) Launches() []string {
	var paths []string
	seen, start := map[string]bool{}, prefix()
	for _, place := range []string{a.Temp, a.Shared} {
		for _, name := range names(place) {
			path := filepath.Join(place, name)
			if !strings.HasPrefix(name, start) || seen[name] || !ours(path) {
				continue
			}
			if target, err := os.Readlink(path); err == nil {
				if _, err := os.Lstat(target); filepath.Base(target) != name || err == nil && !ours(target) {
					continue
				}
				path = target
			}
			seen[name] = true
			paths = append(paths, path)
		}
	}
	return paths
}

func names(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	found, _ := f.Readdirnames(0)
	return found
}

func ours(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && int(stat.Uid) == os.Geteuid()
}
