package proc

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tutti/internal/sys/trust"

	"golang.org/x/sys/unix"
)

// DefaultPath is searched when PATH is unset.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// Find locates a program as a shell would, and then in dirs, the first of which anchors relative entries of path.
// A name with a slash is looked for in dirs only. The error is ENOENT, EACCES, EISDIR or a trust.ErrStranger.
func Find(name, path string, dirs ...string) (string, error) {
	candidates := candidatesFor(name, cmp.Or(path, DefaultPath), dirs)
	var reason error = unix.ENOENT
	for _, c := range candidates {
		err := checkExecutable(c.path)
		if err == nil && c.guessedIn != "" {
			err = trust.Around(c.guessedIn).Check(c.path)
		}
		// As to a shell, a folder of PATH that cannot be searched is one without the program.
		unsearchable := errors.Is(err, errUnsearchable)
		switch {
		case err == nil:
			return c.path, nil
		case unsearchable && len(candidates) <= len(dirs):
			reason = unix.EACCES
		case !unsearchable && !errors.Is(err, unix.ENOENT):
			reason = err
		}
	}
	return "", reason
}

// candidate is a place where a program may be.
type candidate struct {
	path string
	// guessedIn is the working directory, if that is searched without the user having named the file there.
	guessedIn string
}

func candidatesFor(name, path string, dirs []string) []candidate {
	if name == "" {
		return nil
	}
	if filepath.IsAbs(name) {
		return []candidate{{path: name}}
	}

	// Not filepath.Join, which gets "link/.." wrong.
	var candidates []candidate
	if strings.Contains(name, "/") {
		for _, dir := range dirs {
			candidates = append(candidates, candidate{path: dir + "/" + strings.TrimPrefix(name, "./")})
		}
		return candidates
	}

	here := "."
	if len(dirs) > 0 {
		here = dirs[0]
	}
	for _, dir := range filepath.SplitList(path) {
		if filepath.IsAbs(dir) {
			candidates = append(candidates, candidate{path: dir + "/" + name})
		} else {
			candidates = append(candidates, candidate{path: here + "/" + dir + "/" + name, guessedIn: here})
		}
	}
	for _, dir := range dirs {
		candidates = append(candidates, candidate{path: dir + "/" + name, guessedIn: dir})
	}
	return candidates
}

var errUnsearchable = errors.New("its folder cannot be searched")

func checkExecutable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return errUnsearchable
	case err != nil:
		return unix.ENOENT
	case info.IsDir():
		return unix.EISDIR
	case !info.Mode().IsRegular(), unix.Access(path, unix.X_OK) != nil: // To open a named pipe would block.
		return unix.EACCES
	}
	return nil
}

// FindTool is Find for a command that tutti itself runs. Only a name with a slash is looked for in dir.
func FindTool(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return Find(name, path, dir)
	}
	return Find(name, path)
}

// StartScript is Start, except that a script without a #! line is run by sh, as shells would run it.
func (t *Table) StartScript(cmd Command) (*Process, error) {
	process, err := t.Start(cmd)
	if errors.Is(err, unix.ENOEXEC) && isShellText(cmd.Path) {
		cmd.Path, cmd.Argv = "/bin/sh", slices.Concat([]string{"sh", cmd.Path}, cmd.Argv[1:])
		return t.Start(cmd)
	}
	return process, err
}

// ExecScript has this process become a program, with StartScript's rule. It returns only an error.
func ExecScript(path string, argv, env []string) error {
	err := syscall.Exec(path, argv, env)
	if errors.Is(err, unix.ENOEXEC) && isShellText(path) {
		return syscall.Exec("/bin/sh", slices.Concat([]string{"sh", path}, argv[1:]), env)
	}
	return err
}

// isShellText reports whether a file that the kernel refused is text.
func isShellText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 128)
	n, _ := file.Read(start)
	return !bytes.ContainsRune(start[:n], 0)
}
