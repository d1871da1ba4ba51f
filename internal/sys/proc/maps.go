package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Maps is the address space of a process, in rising order.
type Maps []Mapping

// Mapping is one range of addresses. End lies just outside it.
type Mapping struct {
	Start, End uint64
	Executable bool
	Writable   bool
	// Offset is the place in the file that Start shows.
	Offset uint64
	File   FileID
	// Path is a file's, or a name such as [stack]. It is empty for anonymous memory.
	Path string
	// Deleted means that Path no longer leads to the file.
	Deleted bool
}

// FileID tells a mapped file from any other of its name.
type FileID struct {
	Major, Minor uint32
	Inode        uint64
}

// ReadMaps gives nothing for a process that has ended or may not be read.
func ReadMaps(pid int) Maps {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	return parseMaps(string(text))
}

func parseMaps(text string) (maps Maps) {
	for line := range strings.Lines(text) {
		m, err := parseMapping(strings.TrimSuffix(line, "\n"))
		if err == nil {
			maps = append(maps, m)
		}
	}
	return maps
}

// parseMapping reads a line such as "7f00-7f80 r-xp 00001000 08:01 42    /my lib/libmpi.so (deleted)".
//
// The kernel writes a newline in a path as \012, and escapes nothing else. So a name that itself holds those four
// characters, or ends in " (deleted)", is misread. File is right even then.
func parseMapping(line string) (Mapping, error) {
	var err error
	next := func(separator string) (field string) {
		field, line, _ = strings.Cut(line, separator)
		return field
	}
	number := func(separator string, base, bits int) uint64 {
		value, bad := strconv.ParseUint(next(separator), base, bits)
		err = errors.Join(err, bad)
		return value
	}

	var m Mapping
	m.Start = number("-", 16, 64)
	m.End = number(" ", 16, 64)
	access := next(" ")
	m.Writable, m.Executable = strings.Contains(access, "w"), strings.Contains(access, "x")
	m.Offset = number(" ", 16, 64)
	m.File.Major = uint32(number(":", 16, 32))
	m.File.Minor = uint32(number(" ", 16, 32))
	m.File.Inode = number(" ", 10, 64)

	m.Path, m.Deleted = strings.CutSuffix(strings.TrimLeft(line, " "), " (deleted)")
	m.Path = strings.ReplaceAll(m.Path, `\012`, "\n")
	return m, err
}

// At returns the mapping that holds an address.
func (maps Maps) At(address uint64) (Mapping, bool) {
	for _, m := range maps {
		if m.Start <= address && address < m.End {
			return m, true
		}
	}
	return Mapping{}, false
}

// Mentions reports whether some path contains a text.
func (maps Maps) Mentions(text string) bool {
	return slices.ContainsFunc(maps, func(m Mapping) bool { return strings.Contains(m.Path, text) })
}
