package node

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"tutti/internal/container"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
)

// shims is the folder of container.Shim scripts for the runtimes that the node has.
type shims struct {
	install sync.Once
	// folder is "" if there is none.
	folder string
}

// onPath puts them before a script's other programs. dir holds the job's files.
func (s *shims) onPath(env job.Env, dir string) job.Env {
	path := env.Get("PATH")
	if path == "" || strings.Contains(dir, ":") {
		return env
	}

	s.install.Do(func() { s.folder = installShims(filepath.Join(dir, "bin"), env) })
	if s.folder == "" {
		return env
	}
	return mpilib.Add(env, job.Env{"PATH=" + s.folder + ":" + path})
}

// installShims passes over a shim that cannot be written, since most scripts start no container.
func installShims(folder string, env job.Env) (installed string) {
	// A child that is forked meanwhile would hold a shim open for writing, and nobody could then run it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()

	for _, name := range container.Shimmed() {
		runtime, err := proc.FindTool(name, env.Get("PATH"), "/")
		if err != nil {
			continue
		}

		text := container.Shim(name, kindOf(mpilib.Program{Path: runtime}), env)
		_ = os.Mkdir(folder, 0o700)
		err = os.WriteFile(filepath.Join(folder, name), []byte(text), 0o700)
		if err == nil {
			installed = folder
		}
	}
	return installed
}
