// Package vnid lends users CXI services where no scheduler does. It is all of tutti-vnid, and its client.
//
// A client connects and sends nothing. Its uid comes from the kernel and its VNI from a table that only root can
// write. It gets one line, "ok VNI DEVICES IDS" or "error REASON", and has the services until it disconnects.
package vnid

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const maxTable = 16 << 20

// Table gives each user a VNI of their own.
type Table struct {
	// First and Last bound the VNIs that are the daemon's. It touches no service outside them.
	First, Last int
	VNIs        map[int]int // by uid
}

// LoadTable reads a table that nobody but root can have written.
func LoadTable(path string) (Table, error) {
	if err := CheckTrusted(path); err != nil {
		return Table{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Table{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxTable+1))
	if err != nil || len(text) > maxTable {
		return Table{}, fmt.Errorf("%s cannot be read, or is larger than %d MiB", path, maxTable>>20)
	}
	return ParseTable(path, string(text))
}

// CheckTrusted makes sure that only root can change a file, or any directory on the way to it.
func CheckTrusted(path string) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%s is not an absolute path", path)
	}
	for _, at := range []string{resolved, path} {
		for ; at != "/"; at = filepath.Dir(at) {
			info, err := os.Lstat(at)
			if err != nil {
				return err
			}
			// Others cannot replace what is root's in a sticky directory, and a link's own mode means nothing.
			open := info.Mode()&0o022 != 0 && (!info.IsDir() || info.Mode()&os.ModeSticky == 0) && info.Mode()&os.ModeSymlink == 0
			if info.Sys().(*syscall.Stat_t).Uid != 0 || open {
				return fmt.Errorf("%s must belong to root, and nobody else may write it", at)
			}
		}
	}
	return nil
}

// ParseTable reads "range FIRST-LAST", and then "USER VNI" for each user.
func ParseTable(name, text string) (Table, error) {
	table, holders := Table{VNIs: map[int]int{}}, map[int]int{}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		var err error
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case len(words) != 2:
			err = errors.New("a line is `range FIRST-LAST` or `USER VNI`")
		case table.First == 0:
			err = table.setRange(words)
		default:
			err = table.add(words[0], words[1], holders)
		}
		if err != nil {
			return Table{}, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	if table.First == 0 {
		return Table{}, fmt.Errorf("%s has no line `range FIRST-LAST`", name)
	}
	return table, nil
}

func (t *Table) setRange(words []string) error {
	const lowest = 11 // 1 and 10 are the default service's
	from, to, _ := strings.Cut(words[1], "-")
	first, errFirst := strconv.ParseUint(from, 10, 16)
	last, errLast := strconv.ParseUint(to, 10, 16)
	if !strings.EqualFold(words[0], "range") || errFirst != nil || errLast != nil || first < lowest || last < first {
		return fmt.Errorf("the first line must be `range FIRST-LAST`, within %d-65535", lowest)
	}
	t.First, t.Last = int(first), int(last)
	return nil
}

func (t *Table) add(who, number string, holders map[int]int) error {
	if _, err := strconv.ParseUint(who, 10, 32); err != nil {
		account, err := user.Lookup(who)
		if err != nil {
			return fmt.Errorf("%q is not in /etc/passwd; give its uid", who)
		}
		who = account.Uid
	}
	uid, _ := strconv.Atoi(who)
	vni, err := strconv.Atoi(number)
	if err != nil || vni < t.First || vni > t.Last {
		return fmt.Errorf("%q is not a VNI within %d-%d", number, t.First, t.Last)
	}
	if holder, taken := holders[vni]; taken {
		return fmt.Errorf("uid %d already has VNI %d", holder, vni)
	}
	if t.VNIs[uid] != 0 {
		return fmt.Errorf("uid %d already has VNI %d", uid, t.VNIs[uid])
	}
	t.VNIs[uid], holders[vni] = vni, uid
	return nil
}
