package symbols

import (
	"fmt"

	"tutti/internal/debug/frames"
	"tutti/internal/sys/proc"
)

// Space is what a process has mapped, and the root below which those paths lie.
type Space struct {
	proc.Maps
	root string
}

// SpaceOf is empty for a process that cannot be read.
func SpaceOf(pid int) Space {
	return Space{proc.ReadMaps(pid), fmt.Sprintf("/proc/%d/root", pid)}
}

// Locate gives a frame with no Object for an address that is in none.
func (s Space) Locate(address uint64, exact bool) frames.Raw {
	m, _ := s.At(address)
	if m.Path == "" {
		return frames.Raw{Address: address, Exact: exact}
	}
	return frames.Raw{
		Object: m.Path, Root: s.root, ID: frames.FileID(m.File),
		Address: m.Offset + address - m.Start, InFile: true, Exact: exact,
	}
}
