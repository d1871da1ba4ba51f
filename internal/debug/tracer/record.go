package tracer

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
)

// resolution is a stack with its files and lines.
type resolution struct {
	Stack  []frames.Raw
	Frames []frames.Frame
}

// recordCrash is done before the rank dies, so that no peer can fail first and take the blame. It saves the functions
// first, in case there is no time for the lines.
func (t *tracer) recordCrash(stack []frames.Raw) {
	if len(stack) == 0 { // the thread has been killed meanwhile
		return
	}

	var resolver symbols.Resolver
	t.save(resolver.NameAll([][]frames.Raw{stack})[0])
	t.save(locateInTurn(filepath.Dir(t.record), stack, &resolver))
}

func (t *tracer) save(stack []frames.Frame) {
	crash := frames.OfCrash(stack)
	crash.Signal = t.last.signal
	if t.last.process != t.rank {
		crash.Child = &diagnosis.CrashedChild{Name: t.last.name, PID: t.last.process}
	}
	save(t.record, crash)
}

// isSamePlace compares the frames of two processes, which have a root each but may have mapped the same files.
func isSamePlace(a, b frames.Raw) bool {
	a.Root = b.Root
	return a == b
}

// locateInTurn lets one of a node's tracers at a time hold the debug information, which may take gigabytes. They share
// the last result through the file that they lock, since ranks that crash together mostly crash alike.
func locateInTurn(folder string, stack []frames.Raw, resolver *symbols.Resolver) []frames.Frame {
	locate := func() []frames.Frame {
		located := resolver.LocateAll([][]frames.Raw{stack})[0]
		*resolver = symbols.Resolver{}
		debug.FreeOSMemory()
		return located
	}

	shared, err := os.OpenFile(folder+"/crash.shared", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return locate()
	}
	defer shared.Close()
	_ = unix.Flock(int(shared.Fd()), unix.LOCK_EX) // without it, only memory is lost

	var last resolution
	text, _ := io.ReadAll(shared)
	err = json.Unmarshal(text, &last)
	if err == nil && slices.EqualFunc(last.Stack, stack, isSamePlace) {
		return last.Frames
	}

	last = resolution{stack, locate()}
	text, _ = json.Marshal(last)
	_ = shared.Truncate(0)
	_, _ = shared.WriteAt(text, 0)
	return last.Frames
}
