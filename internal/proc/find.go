package proc

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// DefaultPath is searched when PATH is unset.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// Find locates a program as a shell would, and then in dirs, the first of which anchors relative entries of path.
// A name with a slash is looked for in dirs only. The error is ENOENT, EACCES or EISDIR.
func Find(name, path string, dirs ...string) (string, error) {
	if path == "" {
		path = DefaultPath
	}
	var candidates []string
	switch {
	case name == "":
	case filepath.IsAbs(name):
		candidates = []string{name}
	default:
		if !strings.Contains(name, "/") {
			for _, dir := range filepath.SplitList(path) {
				if !filepath.IsAbs(dir) && len(dirs) > 0 {
					dir = dirs[0] + "/" + dir
				}
				candidates = append(candidates, dir+"/"+name)
			}
		}
		for _, dir := range dirs {
			// Not filepath.Join, which gets "link/.." wrong.
			candidates = append(candidates, dir+"/"+strings.TrimPrefix(name, "./"))
		}
	}
	reason := unix.ENOENT
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		switch {
		case err != nil:
			if errors.Is(err, fs.ErrPermission) && len(candidates) <= len(dirs) {
				reason = unix.EACCES
			}
		case info.IsDir():
			reason = unix.EISDIR
		case unix.Access(candidate, unix.X_OK) != nil:
			reason = unix.EACCES
		default:
			return candidate, nil
		}
	}
	return "", reason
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
