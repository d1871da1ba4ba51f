// Package symbols turns addresses into functions, files and lines.
//
// A program's debug information may be huge or damaged, so only a process that can be given up may use it.
package symbols

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"tutti/internal/debug/frames"
)

// Resolver remembers the objects that it has read. Its zero value is ready.
type Resolver struct{ objects map[objectKey]*object }

// objectKey is the same for all processes that have mapped one file.
type objectKey struct {
	root, path string
	id         frames.FileID
}

type object struct {
	file       *elf.File
	root, path string
	functions  []elf.Symbol
	// sources is read when it is first needed.
	sources *sources
}

// Name gives a frame its function, which is quick.
func (r *Resolver) Name(raw frames.Raw) frames.Frame {
	frame := frames.Frame{Raw: raw, Function: readable(raw.Symbol)}
	o := r.open(raw)
	if o == nil {
		frame.Unread = true
		return frame
	}

	address, known := o.addressOf(raw)
	if name := o.functionAt(address); known && name != "" {
		frame.Function = readable(name)
	}
	return frame
}

// Locate adds the file and line to the program's own frames. A function that was inlined gets a frame of its own.
func (r *Resolver) Locate(raw frames.Raw) []frames.Frame {
	named := []frames.Frame{r.Name(raw)}
	o := r.open(raw)
	if o == nil || !frames.IsOwn(raw.Object) {
		return named
	}
	if o.sources == nil {
		o.sources = readSources(o.file, o.root, o.path)
	}

	address, known := o.addressOf(raw)
	found := o.sources.at(address)
	if !known || len(found) == 0 {
		return named
	}
	for i := range found {
		found[i].Raw = raw
	}
	if outermost := &found[len(found)-1]; outermost.Function == "" {
		outermost.Function = named[0].Function
	}
	return found
}

// Defines reports whether a frame's object has a function of one of some names. Its file stays open from then on.
func (r *Resolver) Defines(raw frames.Raw, names ...string) bool {
	o := r.open(raw)
	return o != nil && slices.ContainsFunc(o.functions, func(f elf.Symbol) bool { return slices.Contains(names, f.Name) })
}

func (r *Resolver) open(raw frames.Raw) *object {
	key := objectKey{path: raw.Object, id: raw.ID}
	if raw.ID == (frames.FileID{}) {
		key.root = raw.Root
	}
	if o, tried := r.objects[key]; tried {
		return o
	}
	if r.objects == nil {
		r.objects = map[objectKey]*object{}
	}
	r.objects[key] = nil

	opened, err := Open(raw)
	if err != nil {
		return nil
	}
	file, err := elf.NewFile(opened)
	if err != nil {
		_ = opened.Close()
		return nil
	}

	own, _ := file.Symbols()
	exported, _ := file.DynamicSymbols()
	o := &object{file: file, root: raw.Root, path: raw.Object}
	for _, symbol := range append(own, exported...) {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Section != elf.SHN_UNDEF {
			o.functions = append(o.functions, symbol)
		}
	}
	r.objects[key] = o
	return o
}

// addressOf gives one within the instruction. That after a call may be of the next line, or even the next function.
func (o *object) addressOf(raw frames.Raw) (address uint64, known bool) {
	address, known = raw.Address, true
	switch {
	case raw.InFile:
		address, known = Linked(o.file.Progs, raw.Address)
	case raw.Symbol != "":
		known = false
		for _, function := range o.functions {
			if function.Name == raw.Symbol {
				address, known = function.Value+raw.Address, true
			}
		}
	}
	if !raw.Exact {
		address--
	}
	return address, known
}

// Linked gives the address that the linker chose for a place in a file.
func Linked(segments []*elf.Prog, offset uint64) (address uint64, loaded bool) {
	for _, segment := range segments {
		if segment.Type == elf.PT_LOAD && segment.Off <= offset && offset < segment.Off+segment.Filesz {
			return offset - segment.Off + segment.Vaddr, true
		}
	}
	return 0, false
}

// functionAt prefers the shortest of a function's names, which is the one that programs call.
func (o *object) functionAt(address uint64) (name string) {
	for _, function := range o.functions {
		covers := function.Value <= address && address < function.Value+function.Size
		if covers && (name == "" || len(function.Name) < len(name)) {
			name = function.Name
		}
	}
	return name
}

// readable undoes C++'s mangling, and drops a version and the suffix of a compiler's copy, such as .constprop.0.
func readable(symbol string) string {
	symbol, _, _ = strings.Cut(symbol, "@")
	for _, copied := range []string{".constprop", ".isra", ".part", ".cold"} {
		symbol, _, _ = strings.Cut(symbol, copied)
	}
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams)
}
