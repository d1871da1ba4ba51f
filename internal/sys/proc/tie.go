package proc

import (
	"errors"

	"golang.org/x/sys/unix"
)

// GroupTie has the kernel kill a process group when this process dies, however that happens. Pdeathsig reaches only
// a child itself, and not what that child has started.
//
// It is a pipe of which this process holds both ends. Whichever end is closed first, the kernel tells the owner of
// the other, which is the group, and the signal for that is SIGKILL.
type GroupTie struct{ ends [2]int }

// TieGroup takes two descriptors.
func TieGroup(group int) (*GroupTie, error) {
	tie := &GroupTie{}
	err := unix.Pipe2(tie.ends[:], unix.O_CLOEXEC)
	if err != nil {
		return nil, err
	}

	err = errors.Join(tie.set(unix.F_SETOWN, -group), tie.set(unix.F_SETSIG, int(unix.SIGKILL)))
	if err == nil {
		err = tie.set(unix.F_SETFL, unix.O_ASYNC)
	}
	if err != nil {
		tie.Release()
		return nil, err
	}
	return tie, nil
}

func (t *GroupTie) set(command, value int) error {
	_, first := unix.FcntlInt(uintptr(t.ends[0]), command, value)
	_, second := unix.FcntlInt(uintptr(t.ends[1]), command, value)
	return errors.Join(first, second)
}

// Release lets the group outlive this process.
func (t *GroupTie) Release() {
	_ = t.set(unix.F_SETFL, 0)
	_ = unix.Close(t.ends[0])
	_ = unix.Close(t.ends[1])
}
