// Package frames reads the raw backtraces that libraries print, and folds a stack to the frames that its user wants.
//
// It is a pure core.
package frames

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Raw is an address in a program or a library.
type Raw struct {
	Object string
	// Root leads to the root directory of its process, or is "" for our own. ID is zero if it is not known.
	Root string
	ID   FileID
	// Address is the one that the linker gave. With Symbol it counts from that, and with InFile from the file's start.
	Address uint64
	Symbol  string
	InFile  bool
	// Exact means that the thread was there. Otherwise it is where a call will return to.
	Exact bool
}

// FileID tells a mapped file from any other of its name. It repeats proc.FileID, which a pure core cannot import.
type FileID struct {
	Major, Minor uint32
	Inode        uint64
}

// Frame is a call in a stack. Whatever is not known is zero.
type Frame struct {
	Raw
	Function string
	File     string
	Line     int
	// Unread means that the object could not be opened.
	Unread bool
}

func (f Frame) String() string {
	switch {
	case f.Function == "":
		return wording.Show(fmt.Sprintf("%s+%#x", filepath.Base(f.Object), f.Address))
	case f.Line == 0:
		return wording.Show(shortName(f.Function))
	}
	return wording.Show(fmt.Sprintf("%s at %s:%d", shortName(f.Function), filepath.Base(f.File), f.Line))
}

// shortName takes the middle out of a name that would fill several lines, as those of C++ can.
func shortName(function string) string {
	const longest, kept = 120, 55
	letters := []rune(function)
	if len(letters) <= longest {
		return function
	}
	return string(letters[:kept]) + "..." + string(letters[len(letters)-kept:])
}

func isOfMPI(object string) bool {
	return job.Names(
		"libmpi*", "libopen-*", "libmca_*", "mca_*", "libpmi*", "libucm.*", "libucp.*", "libucs.*", "libuct*",
		"libucc*", "libfabric*", "libpsm*", "libibverbs*", "libevent*",
	)(filepath.Base(object))
}

// ServesCalls tells the objects that run only for an MPI call. The others also hook malloc, or serve any program.
func ServesCalls(object string) bool {
	return isOfMPI(object) && !job.Names("libucm.*", "libevent*", "libopen-pal*")(filepath.Base(object))
}

// IsOfOpenMP tells its runtimes.
func IsOfOpenMP(object string) bool {
	return job.Names("libgomp*", "libomp*", "libiomp*")(filepath.Base(object))
}

// isOfC tells the objects from which a signal handler is called.
func isOfC(object string) bool {
	return job.Names("libc.*", "libc-*", "libpthread*", "linux-vdso*", "[vdso]")(filepath.Base(object))
}

// IsOwn is false for MPI libraries and for the run-time libraries of languages.
func IsOwn(object string) bool {
	runtimes := job.Names(
		"ld-*", "libm.*", "libm-*", "librt*", "libdl*", "libstdc++*", "libgcc_s*", "libgfortran*", "libifcore*",
		"libffi*", "libpython*", "python*", "MPI.*",
	)
	isOfLibrary := isOfC(object) || isOfMPI(object) || IsOfOpenMP(object) || runtimes(filepath.Base(object))
	return object != "" && !isOfLibrary
}

// MaxShown is how many frames of a stack are shown.
const MaxShown = 8

// Fold gives a stack from its innermost frame to main. What lies inside an MPI call is left out, since ranks that poll
// are at a different place there each time.
func Fold(stack []Frame) []string {
	var shown []string
	for _, f := range untilMain(stack) {
		isCall := strings.HasPrefix(f.Function, "MPI_") && !IsOwn(f.Object)
		isBinding := len(shown) == 1 && strings.HasPrefix(shown[0], "MPI_") && isOfMPI(f.Object)
		switch {
		case isCall:
			shown = []string{f.String()}
		case f.Function != "" && !isBinding:
			shown = append(shown, f.String())
		}
	}
	return shortened(slices.Compact(shown))
}

// FoldThread is Fold for a thread other than the main one. It ends at the program's outermost frame, since a library
// has started the thread. It is empty for a library's own thread, and for a worker that has no work.
func FoldThread(stack []Frame) []string {
	// These libraries keep threads of their own, which are idle in a job that hangs.
	keepsThreads := job.Names(
		"libopenblas*", "libscipy_openblas*", "libblis*", "libmkl_*", "libtbb*", "libcuda.*", "libhsa-runtime*",
		"libamdhip*", "libze_*",
	)
	for i, f := range slices.Backward(stack) {
		isProgram := IsOwn(f.Object) && !keepsThreads(filepath.Base(f.Object))
		if isProgram && !startsThread(f) {
			return Fold(stack[:i+1])
		}
	}
	return nil
}

// startsThread tells the C library's outermost frames by their names, since a static program holds them itself.
func startsThread(f Frame) bool {
	names := []string{"clone", "clone3", "thread_start", "start_thread"}
	return slices.Contains(names, strings.TrimLeft(f.Function, "_"))
}

// OfCrash gives the program's own frames, after the library's function that they called.
func OfCrash(stack []Frame) diagnosis.Crash {
	stack = untilMain(stack)
	isOwn := func(f Frame) bool { return IsOwn(f.Object) }
	first := slices.IndexFunc(stack, isOwn)
	if first < 0 {
		return diagnosis.Crash{Frames: Fold(stack[max(0, lastExact(stack)):])}
	}

	crash := diagnosis.Crash{NoLines: true}
	if first > 0 && !stack[first].Exact && stack[first-1].Function != "" {
		crash.Frames = []string{stack[first-1].String()}
	}
	for _, f := range stack {
		if isOwn(f) {
			crash.Frames = append(crash.Frames, f.String())
			crash.NoLines = crash.NoLines && f.Line == 0 && !f.Unread
		}
	}
	crash.Frames = shortened(slices.Compact(crash.Frames))
	return crash
}

// lastExact finds the frame that a signal interrupted, below those of its handler.
func lastExact(stack []Frame) int {
	for i, f := range slices.Backward(stack) {
		if f.Exact {
			return i
		}
	}
	return -1
}

// untilMain also tidies the names.
func untilMain(stack []Frame) (kept []Frame) {
	internal := regexp.MustCompile(`^(_*GI_)?_*(libc_)?`)
	// Open MPI's MPI_Finalize only jumps to its own function.
	calls := strings.NewReplacer("PMPI_", "MPI_", "ompi_mpi_finalize", "MPI_Finalize")
	for _, f := range stack {
		if f.Function == "_start" {
			break
		}
		if !IsOwn(f.Object) {
			f.Function = calls.Replace(internal.ReplaceAllString(f.Function, ""))
		}
		if f.Function == "start_main" {
			break
		}
		kept = append(kept, f)
		if f.Function == "main" {
			break
		}
	}
	return kept
}

func shortened(shown []string) []string {
	if len(shown) > MaxShown {
		return append(shown[:MaxShown], "...")
	}
	return shown
}
