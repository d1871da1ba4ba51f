package agent

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/role"
	"tutti/internal/trust"
)

// maxPrograms bounds the cache of inspected programs.
const maxPrograms = 256

// search is the outcome of looking for a program.
type search struct {
	program mpilib.Program
	err     error
}

// programCache spares a second walk over a program's libraries.
type programCache struct {
	mu    sync.Mutex
	known map[string]mpilib.Program
}

// find locates and inspects an App's program.
func (c *programCache) find(spec job.Spec, app job.App) (mpilib.Program, error) {
	env := slices.Concat(spec.Env, app.Env)
	path, err := findProgram(spec, app)
	if err != nil {
		return mpilib.Program{}, err
	}
	if len(app.Argv) > 2 && app.Argv[1] == role.Probe {
		program := mpilib.Inspect(app.Argv[2], env) // the probe stands in for it
		program.Path = path
		return program, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := path + "\x00" + env.Get("LD_LIBRARY_PATH") + "\x00" + env.Get("LD_PRELOAD")
	if _, known := c.known[key]; !known {
		if c.known == nil || len(c.known) >= maxPrograms {
			c.known = map[string]mpilib.Program{}
		}
		c.known[key] = mpilib.Inspect(path, env)
	}
	return c.known[key], nil
}

// startFailure explains why a program did not start. path is "" if it was not found.
func startFailure(host, name, path string, err error) *job.Failure {
	failure := job.Errorf("cannot run %s on %s: %v", job.Show(name), host, err)
	failure.Cause, failure.Host, failure.Status = job.CauseStart, host, job.StatusCannotRun
	switch {
	case errors.Is(err, unix.ENOENT) && path == "":
		failure.Status = job.StatusNotFound
		failure.Message = fmt.Sprintf("cannot find %s on %s", job.Show(name), host)
		if !strings.Contains(name, "/") {
			failure.Advice = "it is neither on PATH nor in the working directory"
		}
	case errors.Is(err, unix.ENOENT):
		failure.Message = fmt.Sprintf("cannot run %s on %s: its interpreter or loader is missing", job.Show(name), host)
		if words := mpilib.Interpreter(path); len(words) > 0 {
			failure.Advice = "its first line names " + job.Show(words[0])
			if strings.HasSuffix(words[0], "\r") {
				failure.Advice += "; save it with Unix line endings"
			}
		}
	case errors.Is(err, trust.ErrStranger):
		failure.Advice = "it is not on PATH; if you mean the one in the working directory, write " + job.Show("./"+name)
	case errors.Is(err, unix.EACCES):
		failure.Advice = "check its permissions (chmod +x), and that its file system is not mounted noexec"
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		failure.Status, failure.Advice = job.StatusTutti, "each rank takes 3 descriptors; raise the hard limit (ulimit -Hn)"
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM):
		failure.Status, failure.Advice = job.StatusTutti, "the node is out of memory or processes; see ulimit -u"
	}
	return failure
}

// checkDir tells a missing working directory from a missing program, which exec reports alike.
func checkDir(host, dir string) error {
	err := unix.Access(dir+"/.", unix.X_OK)
	if err == nil {
		return nil
	}
	failure := job.Errorf("cannot enter the directory %s on %s: %v", job.Show(dir), host, err).
		Advise("create it there, or choose another with -wdir")
	failure.Cause, failure.Host = job.CauseStart, host
	return failure
}
