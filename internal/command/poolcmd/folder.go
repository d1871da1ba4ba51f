package poolcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// folder holds the names under which a pool's command finds tutti. A janitor removes it if the pool is killed.
type folder struct {
	*scratch.Dir
	janitor  *proc.Process
	lifeline *os.File
}

func makeFolder(table *proc.Table) (*folder, error) {
	dir, err := scratch.System().Create()
	if err != nil {
		return nil, job.Errorf("cannot %v", err).Advise("set TMPDIR to a directory that you can write")
	}
	f := &folder{Dir: dir}

	// This link holds when the binary is replaced, and on a file system that runs nothing.
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	for _, name := range []string{"tutti", "mpirun", "mpiexec"} {
		err = errors.Join(err, os.Symlink(self, filepath.Join(dir.Path, name)))
	}
	if err == nil {
		err = f.hireJanitor(table)
	}
	if err != nil {
		dir.Remove()
		return nil, err
	}
	return f, nil
}

func (f *folder) hireJanitor(table *proc.Table) error {
	pipe, err := proc.PipeTo()
	if err != nil {
		return err
	}
	f.janitor, err = table.Start(proc.Command{
		Path: reexec.Self().Path, Argv: []string{"tutti", reexec.Janitor, f.Path}, Env: os.Environ(),
		Files: []uintptr{pipe.Theirs}, Session: true, Helper: true,
	})
	if err != nil {
		pipe.Discard()
		return err
	}
	pipe.Handed()
	f.lifeline = pipe.Ours
	return nil
}

// folderVariable tells clients which part of PATH is the pool's.
const folderVariable = "TUTTI_POOL_BIN"

func (f *folder) onPath(env job.Env) job.Env {
	return env.With(job.Env{"PATH=" + f.Path + ":" + cmp.Or(env.Get("PATH"), proc.DefaultPath), folderVariable + "=" + f.Path})
}

// WithoutFolder is for ranks. On their nodes the folder does not exist, and another user could make it.
func WithoutFolder(env job.Env) job.Env {
	dir, set := env.Lookup(folderVariable)
	if !set {
		return env
	}
	path := slices.DeleteFunc(strings.Split(env.Get("PATH"), ":"), func(entry string) bool { return entry == dir })
	return env.Without(job.Names(folderVariable)).With(job.Env{"PATH=" + strings.Join(path, ":")})
}

func (f *folder) remove() {
	f.Remove()
	f.janitor.Kill()
	f.janitor.Wait()
	_ = f.lifeline.Close()
}

// RunJanitor waits for the pool to die.
func RunJanitor(args []string) error {
	if len(args) != 1 {
		return errors.New("only tutti itself starts a janitor")
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	scratch.System().Discard(args[0])
	return nil
}
