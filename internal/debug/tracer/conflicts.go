package tracer

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sys/proc"
)

// conflict is a reason for which a program would behave differently under a tracer.
type conflict uint8

const (
	noConflict conflict = iota
	// checksLeaks is a sanitizer that stops its own threads with ptrace when the program exits.
	checksLeaks
	// usesPtrace is a debugger, or a program that traces itself. It may attach to any of the rank's processes.
	usesPtrace
	// lacksRights is a set-ID program, or one with file capabilities, whose exec has been denied them.
	lacksRights
	// isUnreadable is a program that its user may only run. It may be set-ID, and its stack cannot be read.
	isUnreadable
)

// reason completes "it has no backtrace, since".
func (c conflict) reason(program string) string {
	return wording.Show(program) + map[conflict]string{
		checksLeaks:  " has a leak sanitizer, which cannot run under a tracer",
		usesPtrace:   " uses ptrace itself, which it cannot under a tracer",
		lacksRights:  " has rights of its own, which it would not get under a tracer",
		isUnreadable: " may be run, but not read",
	}[c]
}

// conflictOf examines a process that has just been through an exec.
func conflictOf(pid int) conflict {
	program := fmt.Sprintf("/proc/%d/exe", pid)
	_, err := os.Readlink(program)
	if errors.Is(err, unix.EACCES) {
		return isUnreadable
	}
	if isDeniedRights(pid, program) {
		return lacksRights
	}

	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if preloadsLeakChecker(strings.Split(string(environ), "\x00")) {
		return checksLeaks
	}

	file, err := elf.Open(program)
	if err != nil {
		return noConflict
	}
	defer file.Close()

	if isLoader(file) {
		return conflictOfLoaded(pid)
	}
	return conflictIn(file)
}

func isLoader(file *elf.File) bool {
	names, _ := file.DynString(elf.DT_SONAME)
	return len(names) > 0 && strings.HasPrefix(names[0], "ld-")
}

// conflictOfLoaded examines the program of a dynamic loader that has been run by name. That is its first argument which
// names an ELF file.
func conflictOfLoaded(pid int) conflict {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	for _, word := range strings.Split(string(line), "\x00")[1:] {
		path := fmt.Sprintf("/proc/%d/cwd/%s", pid, word)
		if strings.HasPrefix(word, "/") {
			path = fmt.Sprintf("/proc/%d/root%s", pid, word)
		}

		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := elf.Open(path)
		if err != nil {
			continue
		}

		found := conflictIn(file)
		_ = file.Close()
		return found
	}
	return noConflict
}

// isDeniedRights is false under a tracer of root's, for which the kernel grants them.
func isDeniedRights(pid int, program string) bool {
	var file unix.Stat_t
	err := unix.Stat(program, &file)
	if err != nil {
		return false
	}

	status := proc.Status(pid)
	user, group := effectiveID(status, "Uid"), effectiveID(status, "Gid")
	_, noCapabilities := unix.Getxattr(program, "security.capability", nil)
	return file.Mode&unix.S_ISUID != 0 && file.Uid != user ||
		file.Mode&unix.S_ISGID != 0 && file.Gid != group ||
		noCapabilities == nil && statusField(status, "CapPrm", 16) == 0
}

func effectiveID(status []byte, name string) (id uint32) {
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	_, _ = fmt.Sscan(rest, new(uint32), &id)
	return id
}

var leakChecker = regexp.MustCompile(`\blib(clang_rt\.)?(a|l|hwa)san\b`)

// preloadsLeakChecker knows the two ways in which an interpreter is made to run a sanitized module.
func preloadsLeakChecker(env job.Env) bool {
	return leakChecker.MatchString(env.Get("LD_PRELOAD")) ||
		strings.Contains(env.Get("ASAN_OPTIONS"), "verify_asan_link_order")
}

// conflictIn goes by the symbols that strip leaves, unless the program is linked statically.
func conflictIn(file *elf.File) conflict {
	symbols, _ := file.DynamicSymbols()
	libraries, _ := file.ImportedLibraries()
	isStatic := len(libraries) == 0
	if isStatic {
		symbols, _ = file.Symbols()
	}

	marksSanitizer := func(symbol elf.Symbol) bool {
		marks := []string{"__asan_init", "__hwasan_init", "__lsan_init", "__lsan_is_turned_off"}
		return slices.Contains(marks, symbol.Name)
	}
	// The other two attach on behalf of the programs of elfutils and libunwind.
	attaches := func(symbol elf.Symbol) bool {
		isCalled := isStatic || symbol.Section == elf.SHN_UNDEF
		return isCalled && slices.Contains([]string{"ptrace", "dwfl_linux_proc_attach", "_UPT_create"}, symbol.Name)
	}

	switch {
	case slices.ContainsFunc(symbols, attaches):
		return usesPtrace
	case slices.ContainsFunc(symbols, marksSanitizer), slices.ContainsFunc(libraries, leakChecker.MatchString):
		return checksLeaks
	}
	return noConflict
}
