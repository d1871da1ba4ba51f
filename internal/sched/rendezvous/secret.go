package rendezvous

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sys/textfile"
	"tutti/internal/sys/trust"
)

// minSecret is the length of the shortest secret.
const minSecret = 16

const (
	howToMakeOne = "(umask 077; head -c 32 /dev/urandom | base64 >FILE)"
	nameASecret  = "name a file that holds the same secret on all nodes, with --secret-file"
)

// readSecret returns the text of the user's file, or of the default one, which it makes if there is none.
func readSecret(r job.Rendezvous) (string, error) {
	if r.SecretFile == "" {
		return "", job.Errorf("there is no place for the secret, since HOME is not set").
			Advise(nameASecret)
	}
	if r.SecretAnchor == "" {
		return readSecretFile(r.SecretFile)
	}

	err := ensureSecretFile(r.SecretFile)
	if err != nil {
		return "", job.Errorf("cannot make the secret %s: %v", wording.Show(r.SecretFile), causeOf(err)).
			Advise(nameASecret)
	}
	err = trust.Around(r.SecretAnchor).Check(r.SecretFile)
	if err != nil {
		return "", job.Errorf("cannot use the secret %s: %v", wording.Show(r.SecretFile), causeOf(err)).
			Advise(nameASecret)
	}
	return readSecretFile(r.SecretFile)
}

func causeOf(err error) error {
	errno, isSystems := errors.AsType[syscall.Errno](err)
	if isSystems {
		return errno
	}
	return err
}

// ensureSecretFile gives a whole file its name in one step that replaces nothing. Of several nodes that share a home,
// one therefore wins, and all read what that has written.
func ensureSecretFile(path string) error {
	_, err := os.Lstat(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = os.MkdirAll(filepath.Dir(path), 0o700)
	if err != nil {
		return err
	}

	draft, err := os.CreateTemp(filepath.Dir(path), ".secret-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(rand.Text() + rand.Text() + "\n")
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err != nil {
		return err
	}

	// NFS has only the first of these calls, and some other file systems only the second.
	err = os.Link(draft.Name(), path)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = unix.Renameat2(unix.AT_FDCWD, draft.Name(), unix.AT_FDCWD, path, unix.RENAME_NOREPLACE)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func readSecretFile(path string) (string, error) {
	shown := wording.Show(path)
	// A named pipe that nobody writes must not hold the launch up.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", job.Errorf("cannot read the secret %s: %v", shown, causeOf(err)).
			Advise("make one with %s, and copy it to all nodes", howToMakeOne)
	}
	defer file.Close()

	access, err := accessOf(file)
	if err != nil {
		return "", job.Errorf("cannot read the secret %s: %v", shown, err)
	}
	flaw := access.flaw(os.Geteuid())
	if flaw != "" {
		return "", job.Errorf("the secret %s %s", shown, flaw).
			Advise("whoever knows it can run commands as you; use a file of your own, with mode 600")
	}

	text, err := textfile.ReadOpen(file, path)
	if err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	if len(text) < minSecret {
		const form = "the secret %s has %s, and needs at least %d"
		return "", job.Errorf(form, shown, wording.Count(len(text), "character"), minSecret).
			Advise("make one with %s, and copy it to all nodes", howToMakeOne)
	}
	return text, nil
}

// access says who can get at a file.
type access struct {
	mode  fs.FileMode
	owner int
	// readOnly means that it is mounted so.
	readOnly bool
}

func accessOf(file *os.File) (access, error) {
	info, err := file.Stat()
	if err != nil {
		return access{}, err
	}

	var system unix.Statfs_t
	raw, err := file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { _ = unix.Fstatfs(int(fd), &system) }) // Without it, the rule is stricter.
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	return access{mode: info.Mode(), owner: owner, readOnly: system.Flags&unix.ST_RDONLY != 0}, err
}

// flaw says why a user may not take the file for a secret, or gives "". Root may hand one to a group. A container's
// runtime mounts it read-only and readable by all, in a place that only the container sees.
func (a access) flaw(user int) string {
	const groupReads, othersRead, othersWrite = 0o040, 0o004, 0o022
	isRoots := a.owner == 0
	switch {
	case !a.mode.IsRegular() && a.mode.Type() != fs.ModeNamedPipe:
		return "is not a file"
	case a.owner != user && !isRoots:
		return "belongs to another user"
	case a.readOnly && isRoots:
		return ""
	case a.mode&othersWrite != 0:
		return "can be changed by other users"
	case a.mode&othersRead != 0, a.mode&groupReads != 0 && !isRoots:
		return "can be read by other users"
	}
	return ""
}
