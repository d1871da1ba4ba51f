// Package poolpath is the folder on PATH in which a pool's command or script finds tutti, and the variables that lead
// its launches to the pool.
package poolpath

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// folderVariable tells clients which part of PATH is the pool's.
const folderVariable = "TUTTI_POOL_BIN"

// Fill gives this process's binary some names in a folder, for as long as the process lives.
func Fill(folder string, names []string) (err error) {
	// This link holds when the binary is replaced, and on a file system that runs nothing.
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	for _, name := range names {
		err = errors.Join(err, os.Symlink(self, filepath.Join(folder, name)))
	}
	return err
}

// With puts a folder first on PATH.
func With(env job.Env, folder string) job.Env {
	path := folder + ":" + cmp.Or(env.Get("PATH"), proc.DefaultPath)
	return env.With(job.Env{"PATH=" + path, folderVariable + "=" + folder})
}

// Without is for ranks. On their nodes the folder does not exist, and another user could make it.
func Without(env job.Env) job.Env {
	dir, set := env.Lookup(folderVariable)
	if !set {
		return env
	}
	path := slices.DeleteFunc(strings.Split(env.Get("PATH"), ":"), func(entry string) bool { return entry == dir })
	return env.Without(job.Names(folderVariable)).With(job.Env{"PATH=" + strings.Join(path, ":")})
}
