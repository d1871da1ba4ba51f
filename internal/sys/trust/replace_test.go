package trust

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/test/testenv"
)

// listForOneReader lets a user read a file that its group may not, in the kernel's encoding.
func listForOneReader(uid uint32) []byte {
	const version, noID = 2, 1<<32 - 1
	const owner, user, group, mask, others = 0x01, 0x02, 0x04, 0x10, 0x20
	list := binary.LittleEndian.AppendUint32(nil, version)
	for _, entry := range [][3]uint32{
		{owner, 6, noID}, {user, 4, uid}, {group, 0, noID}, {mask, 4, noID}, {others, 0, noID},
	} {
		list = binary.LittleEndian.AppendUint32(list, entry[0]|entry[1]<<16)
		list = binary.LittleEndian.AppendUint32(list, entry[2])
	}
	return list
}

func TestAReplacedFileKeepsItsReaders(t *testing.T) {
	testenv.Need(t, os.Geteuid() == 0, "root")
	path, list := t.TempDir()+"/report", listForOneReader(4343)
	err := errors.Join(os.WriteFile(path, nil, 0o640), os.Chown(path, 4242, 4141),
		unix.Setxattr(path, accessList, list, 0))
	if err != nil {
		t.Fatal(err)
	}

	err = Destination{Path: path, Exists: true}.Replace([]byte("new"))
	if err != nil {
		t.Fatal(err)
	}

	got, _ := inspect(path)
	text, _ := os.ReadFile(path)
	if string(text) != "new" || got.owner != 4242 || got.group != 4141 || got.mode != 0o640 {
		t.Errorf("got %q in %+v, want new with owner 4242, group 4141 and mode 0640", text, got)
	}
	kept := make([]byte, len(list))
	_, err = unix.Getxattr(path, accessList, kept)
	if !bytes.Equal(kept, list) {
		t.Errorf("got the access list %x (%v), want %x", kept, err, list)
	}
}
