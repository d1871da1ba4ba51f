package trust

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Destination is where writing to a path would really go.
type Destination struct {
	// Path has no links, unless it is one of a process's descriptors.
	Path   string
	Exists bool
	Mode   fs.FileMode
	// Descriptor means that Path is such as /proc/7/fd/1, which /dev/stdout leads to.
	Descriptor bool
}

// Resolve follows a path that the user wants written, unless another user has laid it out. The folders are the user's
// choice. A link in place of the file must be the user's or root's, and so must any link or file where all can write,
// unless it is the folder's owner's.
func Resolve(path string) (Destination, error) {
	steps, err := walk(path)
	absent, incomplete := errors.AsType[missing](err)
	creatable := incomplete && absent.last && errors.Is(err, fs.ErrNotExist)
	if err != nil && !creatable {
		return Destination{}, err
	}

	err = judgeDestination(Own(), steps)
	if err != nil {
		return Destination{}, err
	}
	if creatable {
		return Destination{Path: absent.path}, nil
	}
	end := steps[len(steps)-1]
	return Destination{Path: end.path, Exists: true, Mode: end.mode, Descriptor: end.isDescriptor()}, nil
}

func judgeDestination(own Circle, steps []step) error {
	folderOwners := map[string]uint32{}
	for _, s := range steps {
		folderOwners[s.path] = s.owner
		if s.mode.IsDir() || slices.Contains(own.Users, s.owner) {
			continue
		}
		// In a user namespace root's files belong to nobody, so /dev/stdout must pass as its folder's owner's.
		system := filepath.Dir(s.path) == "/dev" || filepath.Dir(s.path) == "/proc"
		planted := s.inPublic && s.owner != folderOwners[filepath.Dir(s.path)]
		if planted || s.isLink() && s.last && !system {
			return refuse(s, "belongs to uid %d", s.owner)
		}
	}
	return nil
}

// Open opens the destination for writing, or with O_RDWR for reading too. It fails if a file or link has appeared there
// since it was resolved.
func (d Destination) Open(flags int) (*os.File, error) {
	if flags&os.O_RDWR == 0 {
		flags |= os.O_WRONLY
	}

	switch {
	case d.Descriptor:
	case d.Exists:
		flags |= syscall.O_NOFOLLOW
	default:
		flags |= os.O_CREATE | os.O_EXCL
	}
	return os.OpenFile(d.Path, flags, 0o666)
}

// Append writes to a destination that must not be replaced, such as a pipe.
func (d Destination) Append(text []byte) error {
	file, err := d.Open(os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// MakeFolders makes a folder that the user named, and below it those whose names tutti chose, as a relative path.
// Of the latter it uses none that a stranger has made.
func MakeFolders(named, chosen string) error {
	steps, _ := walk(named) // what is missing is made next
	for i := range steps {
		steps[i].last = false
	}
	err := judgeDestination(Own(), steps)
	if err != nil {
		return err
	}
	err = os.MkdirAll(named, 0o777)
	if err != nil {
		return err
	}

	folder := named
	for _, name := range elements(chosen) {
		folder += "/" + name
		err := os.Mkdir(folder, 0o777)
		if errors.Is(err, fs.ErrExist) {
			err = Around(named).checkOwners(folder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkOwners leaves out who may write, which for folders that tutti made follows from the user's own umask.
func (c Circle) checkOwners(path string) error {
	steps, err := walk(path)
	for _, s := range steps {
		if !c.hasOwnerOf(s) {
			return refuse(s, "belongs to uid %d", s.owner)
		}
	}
	return err
}
