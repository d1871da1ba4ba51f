package proc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
