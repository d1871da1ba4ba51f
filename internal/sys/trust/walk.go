package trust

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is the kernel's own limit for one path.
const maxLinks = 40

const (
	groupWrites fs.FileMode = 0o020
	allWrite    fs.FileMode = 0o002
)

// step is a folder, link or file that the kernel passes when it follows a path.
type step struct {
	// path is absolute, and has no link before its last element.
	path         string
	owner, group uint32
	mode         fs.FileMode
	// inPublic means that anyone can make files in its folder.
	inPublic bool
	// last means that nothing of the path comes after it, but for a link's target.
	last bool
}

func (s step) isLink() bool { return s.mode&fs.ModeSymlink != 0 }

// lets reports whether write access lets someone change what is already there. A sticky folder only takes new files.
func (s step) lets(write fs.FileMode) bool {
	sticky := s.mode.IsDir() && s.mode&fs.ModeSticky != 0
	return s.mode&write != 0 && !s.isLink() && !sticky
}

func (s step) openToAll() bool       { return s.lets(allWrite) }
func (s step) openToGroup() bool     { return s.lets(groupWrites) }
func (s step) sharedWithGroup() bool { return s.openToGroup() && !s.openToAll() }

// isDescriptor tells the links of /proc/PID/fd, whose targets are no paths.
func (s step) isDescriptor() bool {
	return s.isLink() && strings.HasPrefix(s.path, "/proc/") && filepath.Base(filepath.Dir(s.path)) == "fd"
}

func inspect(path string) (step, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return step{path: path}, err
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return step{path: path, owner: stat.Uid, group: stat.Gid, mode: info.Mode()}, nil
}

// missing is the error of a walk that ended at something that cannot be seen.
type missing struct {
	step
	error
}

func (m missing) Unwrap() error { return m.error }

// walk follows a path as the kernel would, from the root. With an error it returns the steps before it.
func walk(path string) ([]step, error) {
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		path = dir + "/" + path
	}
	root, err := inspect("/")
	if err != nil {
		return nil, err
	}

	steps := []step{root}
	folders := []step{root}
	links := 0
	for names := elements(path); len(names) > 0; {
		name, folder := names[0], folders[len(folders)-1]
		names = names[1:]
		if name == ".." {
			folders = folders[:max(1, len(folders)-1)]
			steps = append(steps, folders[len(folders)-1])
			continue
		}

		s, err := inspect(filepath.Join(folder.path, name))
		s.inPublic = folder.mode&allWrite != 0
		s.last = len(names) == 0
		if err != nil {
			return steps, missing{s, err}
		}
		steps = append(steps, s)
		if !s.isLink() || s.isDescriptor() && s.last {
			folders = append(folders, s)
			continue
		}

		links++
		target, err := os.Readlink(s.path)
		if err != nil {
			return steps, err
		}
		if links > maxLinks {
			return steps, &fs.PathError{Op: "follow", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			folders = folders[:1]
		}
		names = append(elements(target), names...)
	}
	return steps, nil
}

func elements(path string) []string {
	var names []string
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && name != "." {
			names = append(names, name)
		}
	}
	return names
}
