package trust

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// accessList is the attribute that holds a file's access control list.
const accessList = "system.posix_acl_access"

// Replace writes a regular file in one step, so that a reader sees the old one or the whole new one. Nobody can read
// the new one who could not read the old.
func (d Destination) Replace(text []byte) error {
	if !d.Exists {
		return d.replace(text, 0o666, func(*os.File) {})
	}
	// The draft starts private, since a reader that opened it early would keep its access.
	return d.replace(text, 0o600, func(draft *os.File) { copyAccess(draft, d.Path) })
}

// ReplacePrivately is Replace for a file that only its owner may read, whoever could read the old one.
func (d Destination) ReplacePrivately(text []byte) error {
	return d.replace(text, 0o600, func(*os.File) {})
}

func (d Destination) replace(text []byte, mode fs.FileMode, share func(draft *os.File)) error {
	path := filepath.Join(filepath.Dir(d.Path), ".tutti-"+rand.Text())
	draft, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}

	share(draft)
	_, err = draft.Write(text)
	err = errors.Join(err, draft.Close())
	if err == nil {
		err = os.Rename(path, d.Path)
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// copyAccess gives a private draft the owner, group, list and mode of another file. Wherever a step is not allowed,
// the draft stays more private than that file.
func copyAccess(draft *os.File, path string) {
	old, err := inspect(path)
	if err != nil {
		return
	}

	mode := old.mode.Perm()
	_ = draft.Chown(int(old.owner), -1) // only root may give a file away
	err = draft.Chown(-1, int(old.group))
	if err == nil {
		err = copyAccessList(int(draft.Fd()), path)
	}
	if err != nil {
		mode &^= 0o070 // these bits would now be another group's
	}
	_ = draft.Chmod(mode)
}

// copyAccessList also removes a list that the draft has inherited from its folder.
func copyAccessList(draft int, path string) error {
	const maxAttribute = 64 << 10
	list := make([]byte, maxAttribute)
	size, err := unix.Lgetxattr(path, accessList, list)
	if err == nil {
		return unix.Fsetxattr(draft, accessList, list[:size], 0)
	}

	err = unix.Fremovexattr(draft, accessList)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	return err
}
