package mpilib

import (
	"bufio"
	"debug/elf"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/sys/trust"
)

// maxObjects bounds the walk over a program's libraries.
const maxObjects = 2000

// object is what the dynamic loader reads from one ELF file.
type object struct {
	needed  []string
	rpath   []string // searched first, and by the object's own libraries too
	runpath []string
}

func readObject(path string) object {
	file, err := elf.Open(path)
	if err != nil {
		return object{}
	}
	defer file.Close()
	if file.Class != elf.ELFCLASS64 {
		return object{}
	}
	var o object
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
	for tag, text := range dynamicStrings(file) {
		switch tag {
		case elf.DT_NEEDED:
			o.needed = append(o.needed, text)
		case elf.DT_RPATH:
			o.rpath = append(o.rpath, filepath.SplitList(origin.Replace(text))...)
		default:
			o.runpath = append(o.runpath, filepath.SplitList(origin.Replace(text))...)
		}
	}
	if len(o.runpath) > 0 {
		o.rpath = nil
	}
	return o
}

// dynamicStrings yields a 64-bit file's needed libraries and search paths. File.DynString would read the names of
// all its symbols too, once for each tag, and an MPI library has thousands.
func dynamicStrings(file *elf.File) iter.Seq2[elf.DynTag, string] {
	const entrySize, maxText = 16, 1 << 20
	return func(yield func(elf.DynTag, string) bool) {
		dynamic := file.SectionByType(elf.SHT_DYNAMIC)
		if dynamic == nil || int(dynamic.Link) >= len(file.Sections) || file.Sections[dynamic.Link].ReaderAt == nil {
			return
		}
		entries, _ := dynamic.Data()
		for ; len(entries) >= entrySize; entries = entries[entrySize:] {
			tag, offset := elf.DynTag(file.ByteOrder.Uint64(entries)), int64(file.ByteOrder.Uint64(entries[8:]))
			if tag != elf.DT_NEEDED && tag != elf.DT_RPATH && tag != elf.DT_RUNPATH {
				continue
			}
			text, err := bufio.NewReaderSize(io.NewSectionReader(file.Sections[dynamic.Link], offset, maxText), 256).ReadString(0)
			if err == nil && !yield(tag, text[:len(text)-1]) {
				return
			}
		}
	}
}

// closure returns the paths of the libraries that loading a file would load, by soname, as ld.so would find
// them. A library that is missing has the path "". Nothing is run, so the file need not be trusted.
func closure(path string, env job.Env) map[string]string {
	type pending struct {
		path  string
		rpath []string
	}
	found := map[string]string{}
	queue := []pending{{path: realPath(path)}}
	for ; len(queue) > 0 && len(found) < maxObjects; queue = queue[1:] {
		o := readObject(queue[0].path)
		rpath := slices.Concat(o.rpath, queue[0].rpath)
		dirs := slices.Concat(filepath.SplitList(env.Get("LD_LIBRARY_PATH")), o.runpath)
		if len(o.runpath) == 0 {
			dirs = slices.Concat(rpath, dirs)
		}
		for _, name := range o.needed {
			if _, seen := found[name]; seen || isRuntime(name) {
				continue
			}
			if found[name] = locate(name, dirs); found[name] != "" {
				queue = append(queue, pending{found[name], rpath})
			}
		}
	}
	return found
}

// isRuntime tells the parts of the C library, which lead to no MPI.
func isRuntime(soname string) bool {
	stem, _, _ := strings.Cut(soname, ".so")
	return strings.HasPrefix(stem, "ld-linux") || slices.Contains([]string{"libc", "libm", "libdl", "librt", "libpthread", "libutil"}, stem)
}

func locate(soname string, dirs []string) string {
	if strings.Contains(soname, "/") {
		return existing(soname)
	}
	for _, dir := range dirs {
		if path := existing(filepath.Join(dir, soname)); path != "" {
			return path
		}
	}
	return locateInSystem(soname)
}

func locateInSystem(soname string) string {
	for _, dir := range systemDirs() {
		if path := existing(filepath.Join(dir, soname)); path != "" {
			return path
		}
	}
	return ""
}

// systemDirs lists the directories from which ldconfig builds the loader's cache.
var systemDirs = sync.OnceValue(func() []string {
	var dirs []string
	files, _ := filepath.Glob("/etc/ld.so.conf.d/*.conf")
	for _, file := range append(files, "/etc/ld.so.conf") {
		text, _ := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			if dir := strings.TrimSpace(line); filepath.IsAbs(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return append(dirs, "/usr/lib/"+multiarch(), "/usr/lib64", "/usr/lib", "/lib64", "/lib")
})

// multiarch is Debian's directory for this architecture's libraries, below lib.
func multiarch() string {
	if runtime.GOARCH == "arm64" {
		return "aarch64-linux-gnu"
	}
	return "x86_64-linux-gnu"
}

func existing(path string) string {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return ""
	}
	return path
}

// beside returns a guessed path if there is such a file, and no stranger to the anchor can have put it there.
func beside(anchor, path string) string {
	if existing(path) == "" || !trust.Around(anchor).Admits(path) {
		return ""
	}
	return path
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Interpreter returns the words of a script's #! line, or nil.
func Interpreter(path string) []string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() { // Opening a pipe would wait for a writer.
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	line, _ := bufio.NewReaderSize(file, 256).ReadSlice('\n')
	if words, isScript := strings.CutPrefix(string(line), "#!"); isScript {
		// Like the kernel, this leaves the carriage return of a file saved on Windows in the last word.
		return strings.FieldsFunc(words, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
	}
	return nil
}
