package frames

import (
	"fmt"
	"strings"
)

// Maps is the files that a process has mapped.
type Maps []Mapping

// Mapping is one range of addresses.
type Mapping struct {
	Start, End uint64
	// First is the frame of the address Start.
	First Raw
}

// FileID tells a mapped file from any other of its name.
type FileID struct {
	Major, Minor uint32
	Inode        uint64
}

// ParseMaps reads the text of /proc/PID/maps. root is the process's /proc/PID/root.
func ParseMaps(text, root string) (maps Maps) {
	for line := range strings.Lines(text) {
		m := Mapping{First: Raw{Root: root, InFile: true}}
		file := &m.First.ID
		_, err := fmt.Sscanf(line, "%x-%x %s %x %x:%x %d",
			&m.Start, &m.End, new(string), &m.First.Address, &file.Major, &file.Minor, &file.Inode)

		at := strings.IndexAny(line, "/[")
		if err == nil && at >= 0 {
			m.First.Object = strings.TrimSuffix(strings.TrimSuffix(line[at:], "\n"), " (deleted)")
			maps = append(maps, m)
		}
	}
	return maps
}

// Locate gives a frame with no Object for an address that is in none.
func (maps Maps) Locate(address uint64, exact bool) Raw {
	for _, m := range maps {
		if m.Start <= address && address < m.End {
			raw := m.First
			raw.Address += address - m.Start
			raw.Exact = exact
			return raw
		}
	}
	return Raw{Address: address, Exact: exact}
}
