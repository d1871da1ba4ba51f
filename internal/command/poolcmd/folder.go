package poolcmd

import (
	"errors"
	"io"
	"os"

	"tutti/internal/command/poolpath"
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

	err = poolpath.Fill(dir.Path, []string{"tutti", "mpirun", "mpiexec"})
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
