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

	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/sys/proc"
)

const (
	// folderVariable tells clients which part of PATH is the pool's.
	folderVariable = "TUTTI_POOL_BIN"
	// jobsVariable names the schedulers' jobs in which the pool runs.
	jobsVariable = "TUTTI_POOL_WITHIN"
)

// Fill gives this process's binary some names in a folder, for as long as the process lives.
func Fill(folder string, names []string) (err error) {
	// This link holds when the binary is replaced, and on a file system that runs nothing.
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	for _, name := range names {
		err = errors.Join(err, os.Symlink(self, filepath.Join(folder, name)))
	}
	return err
}

// First returns the value of PATH with a folder before it.
func First(env job.Env, folder string) string {
	return folder + ":" + cmp.Or(env.Get("PATH"), proc.DefaultPath)
}

// With puts a folder first on PATH, and names the pool.
func With(env job.Env, folder, address string) job.Env {
	return env.With(job.Env{
		"PATH=" + First(env, folder), folderVariable + "=" + folder,
		leasing.PoolVariable + "=" + address, jobsVariable + "=" + strings.Join(schedulers.All().Jobs(env), " "),
	})
}

// Without is for ranks. On their nodes the folder does not exist, and another user could make it.
// In a batch job that has been submitted from inside a pool, it also takes that pool's name out.
func Without(env job.Env) job.Env {
	dir, set := env.Lookup(folderVariable)
	if !set {
		return env
	}
	if isInAnotherJob(env) {
		env = env.Without(job.Names(leasing.PoolVariable))
	}

	path := slices.DeleteFunc(strings.Split(env.Get("PATH"), ":"), func(entry string) bool { return entry == dir })
	return env.Without(job.Names(folderVariable, jobsVariable)).With(job.Env{"PATH=" + strings.Join(path, ":")})
}

func isInAnotherJob(env job.Env) bool {
	pools, known := env.Lookup(jobsVariable)
	isOther := func(entry string) bool { return !strings.Contains(" "+pools+" ", " "+entry+" ") }
	return known && slices.ContainsFunc(schedulers.All().Jobs(env), isOther)
}
