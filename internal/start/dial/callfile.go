package dial

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// invitation is all that an agent needs to call its parent. Its secret is good for that one connection.
type invitation struct {
	Secret string
	// Parent is the name of the parent's machine, and Addresses are where it listens.
	Parent    string
	Addresses []string
	// Limit is how long the parent waits.
	Limit time.Duration
}

// write makes a new file that only this user can read. It is closed on return, so that other nodes see all of it.
func (i invitation) write(dir string) (path string, err error) {
	file, err := os.CreateTemp(dir, ".tutti-call-")
	if err != nil {
		return "", err
	}

	err = errors.Join(json.NewEncoder(file).Encode(i), file.Close())
	if err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// takeInvitation reads a file and removes it, so that none is left if the parent is killed. Whoever can write or read
// it could pose as the parent and run commands, so it must be this user's alone.
func takeInvitation(path string) (invitation, error) {
	const maxSize = 1 << 16
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return invitation{}, err
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return invitation{}, err
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	if !info.Mode().IsRegular() || owner != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return invitation{}, fmt.Errorf("%s is not a file that only you can read and write", path)
	}

	var read invitation
	err = json.NewDecoder(io.LimitReader(file, maxSize)).Decode(&read)
	if err != nil {
		return invitation{}, fmt.Errorf("%s: %w", path, err)
	}
	_ = os.Remove(path) // The parent removes it too.
	return read, nil
}
