package symbols

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/debug/frames"
)

// sources is an object's debug information. data is nil if it has none.
type sources struct{ data *dwarf.Data }

func readSources(file *elf.File, root, path string) *sources {
	data, err := file.DWARF()
	if err == nil {
		return &sources{data}
	}

	for _, separate := range debugFiles(file, path) {
		data, err := readSeparate(root, separate)
		if err == nil {
			return &sources{data}
		}
	}
	return &sources{}
}

func readSeparate(root, path string) (*dwarf.Data, error) {
	opened, err := openIn(root, path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()

	file, err := elf.NewFile(opened)
	if err != nil {
		return nil, err
	}
	return file.DWARF()
}

// debugFiles lists where objcopy and distributions put what was stripped from an object.
func debugFiles(file *elf.File, path string) (paths []string) {
	const noteHeader = 16
	if note := contents(file, ".note.gnu.build-id"); len(note) > noteHeader+1 {
		id := note[noteHeader:]
		paths = append(paths, fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:]))
	}
	if name, _, found := bytes.Cut(contents(file, ".gnu_debuglink"), []byte{0}); found {
		dir := filepath.Dir(path)
		paths = append(paths, filepath.Join(dir, string(name)), filepath.Join(dir, ".debug", string(name)))
	}
	return paths
}

func contents(file *elf.File, name string) []byte {
	section := file.Section(name)
	if section == nil {
		return nil
	}
	data, _ := section.Data()
	return data
}

// at returns the frames for an address, from the innermost inlined function out.
func (s *sources) at(address uint64) []frames.Frame {
	if s.data == nil {
		return nil
	}
	entries := s.data.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil {
		return nil
	}
	lines, _ := s.data.LineReader(unit)
	if lines == nil {
		return nil
	}

	here := lineAt(lines, address)
	var found []frames.Frame
	for _, function := range slices.Backward(s.functionsAt(entries, address)) {
		here.Function = s.nameOf(function)
		found = append(found, here)
		if function.Tag == dwarf.TagSubprogram {
			return found
		}
		here = callSite(function, lines.Files())
	}
	return append(found, here)
}

// lineAt reads the whole table, since its sequences are in no order.
func lineAt(lines *dwarf.LineReader, address uint64) frames.Frame {
	last := dwarf.LineEntry{EndSequence: true}
	for {
		var row dwarf.LineEntry
		err := lines.Next(&row)
		if err != nil {
			return frames.Frame{}
		}
		if !last.EndSequence && last.File != nil && last.Address <= address && address < row.Address {
			return frames.Frame{File: last.File.Name, Line: last.Line}
		}
		last = row
	}
}

// functionsAt reads the rest of a unit for the functions that hold an address, from the outermost in.
func (s *sources) functionsAt(entries *dwarf.Reader, address uint64) (functions []*dwarf.Entry) {
	holds := func(span [2]uint64) bool { return span[0] <= address && address < span[1] }
	for {
		entry, err := entries.Next()
		if err != nil || entry == nil || entry.Tag == dwarf.TagCompileUnit {
			return functions
		}
		if entry.Tag != dwarf.TagSubprogram && entry.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		spans, _ := s.data.Ranges(entry)
		if slices.ContainsFunc(spans, holds) {
			functions = append(functions, entry)
		}
	}
}

// nameOf follows a function to its declaration. Only the linker's name has a C++ function's class.
func (s *sources) nameOf(function *dwarf.Entry) string {
	const maxSteps = 4
	for range maxSteps {
		if linked, _ := function.Val(dwarf.AttrLinkageName).(string); strings.HasPrefix(linked, "_Z") {
			return readable(linked)
		}
		if name, named := function.Val(dwarf.AttrName).(string); named {
			return name
		}

		origin, has := function.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !has {
			origin, has = function.Val(dwarf.AttrSpecification).(dwarf.Offset)
		}
		entries := s.data.Reader()
		entries.Seek(origin)
		function, _ = entries.Next()
		if !has || function == nil {
			break
		}
	}
	return ""
}

func callSite(inlined *dwarf.Entry, files []*dwarf.LineFile) frames.Frame {
	file, _ := inlined.Val(dwarf.AttrCallFile).(int64)
	line, _ := inlined.Val(dwarf.AttrCallLine).(int64)
	if file < 0 || file >= int64(len(files)) || files[file] == nil {
		return frames.Frame{}
	}
	return frames.Frame{File: files[file].Name, Line: int(line)}
}
