package node

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/trust"
)

// maxPrograms bounds the cache of inspected programs.
const maxPrograms = 256

// search is the outcome of looking for a program.
type search struct {
	program mpilib.Program
	err     error
}

// programs spares a second walk over a program's libraries.
type programs struct {
	mu    sync.Mutex
	known map[string]mpilib.Program
}

// find locates an App's program, on its PATH, in its working directory or where the request was made, and inspects it.
func (p *programs) find(spec job.Spec, app job.App) (mpilib.Program, error) {
	if len(app.Argv) == 2 && app.Argv[1] == reexec.StandIn { // Its first word is only the name that messages give it.
		return mpilib.Program{Path: reexec.OwnPath}, nil
	}

	env := slices.Concat(spec.Env, app.Env)
	folders := append(slices.Clip(app.Path), cmp.Or(env.Get("PATH"), proc.DefaultPath))
	path, err := proc.Find(app.Argv[0], strings.Join(folders, ":"), cmp.Or(app.Dir, spec.Dir), spec.Dir)
	if err != nil {
		return mpilib.Program{}, err
	}
	if len(app.Argv) > 2 && app.Argv[1] == reexec.Probe {
		program := mpilib.Inspect(app.Argv[2], env) // the probe stands in for it
		program.Path = path
		return program, nil
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	key := path + "\x00" + env.Get("LD_LIBRARY_PATH") + "\x00" + env.Get("LD_PRELOAD")
	if _, known := p.known[key]; !known {
		if p.known == nil || len(p.known) >= maxPrograms {
			p.known = map[string]mpilib.Program{}
		}
		p.known[key] = mpilib.Inspect(path, env)
	}
	return p.known[key], nil
}

// StartFailure explains why a program did not start. path is "" if it was not found.
func StartFailure(host, name, path string, err error) *job.Failure {
	failure := job.Errorf("cannot run %s on %s: %v", wording.Show(name), host, err)
	failure.Cause, failure.Host, failure.Status = job.CauseStart, host, job.StatusCannotRun
	switch {
	case errors.Is(err, unix.ENOENT) && path == "":
		failure.Status = job.StatusNotFound
		failure.Message = fmt.Sprintf("cannot find %s on %s", wording.Show(name), host)
		if !strings.Contains(name, "/") {
			failure.Advice = "it is neither on PATH nor in the working directory"
		}
	case errors.Is(err, unix.ENOENT):
		failure.Message = fmt.Sprintf("cannot run %s on %s: its interpreter or loader is missing", wording.Show(name), host)
		failure.Advice = interpreterAdvice(path)
	case errors.Is(err, trust.ErrStranger):
		failure.Advice = "it is not on PATH; if you mean the one in the working directory, write " + wording.Show("./"+name)
	case (errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOEXEC)) && sourceAdvice(name) != "":
		failure.Advice = sourceAdvice(name)
	case errors.Is(err, unix.EACCES):
		failure.Advice = "check its permissions (chmod +x), and that its file system is not mounted noexec"
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		failure.Status = job.StatusTutti
		failure.Advice = "each rank takes 3 or 4 descriptors; raise the hard limit (ulimit -Hn)"
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM):
		failure.Status = job.StatusTutti
		failure.Advice = "the node is out of memory or processes; see ulimit -u"
	}
	return failure
}

func interpreterAdvice(script string) string {
	words := mpilib.Interpreter(script)
	if len(words) == 0 {
		return ""
	}
	advice := "its first line names " + wording.Show(words[0])
	if strings.HasSuffix(words[0], "\r") {
		advice += "; save it with Unix line endings"
	}
	return advice
}
