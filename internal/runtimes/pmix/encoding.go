package pmix

import (
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// libpmix packs a reply that had to wait in its own encoding, which an embedded PMIx 3 cannot read. It chooses that
// encoding as it starts, when a wrapper still hides the program, and has no call to change it. But it packs nothing
// before a rank's first message, so the functions of the old encoding can then take the place of the newest one's.

// lastKnownMajor is the latest version whose private function for finding an encoding is known to be safe to call.
const lastKnownMajor = 6

// cEncoding is the start of pmix_bfrops_module_t, which is the same in every release from 4.2 to 6.1.
type cEncoding struct {
	version     *byte
	_, _        uintptr
	codec       codec
	_, _        uintptr
	copyPayload uintptr
}

// canChange checks the layout, since the structure is private. Its last member here is one that libpmix exports, so
// no member before that can have been added or removed.
func (c *cEncoding) canChange(maps proc.Maps, copyPayload uintptr) bool {
	start := uint64(uintptr(unsafe.Pointer(c)))
	first, _ := maps.At(start)
	last, _ := maps.At(start + uint64(unsafe.Sizeof(*c)) - 1)
	if !first.Writable || !last.Writable || c.copyPayload != copyPayload {
		return false
	}

	_, hasName := maps.At(uint64(uintptr(unsafe.Pointer(c.version))))
	return hasName
}

// findEncodings returns the server's own encoding and the old one, or nil for both unless they can be changed.
func findEncodings(l *Library) (own, old *cEncoding) {
	var find func(name *byte) *cEncoding
	copyPayload, _ := purego.Dlsym(l.handle, "pmix_bfrops_base_copy_payload")
	err := bind(l.handle, "pmix_bfrops_base_assign_module", &find)
	if err != nil || copyPayload == 0 || l.Version.Major > lastKnownMajor {
		return nil, nil
	}

	a := l.arena()
	defer a.free()
	own, old = find(nil), find(a.cString(mpilib.OldEncoding))

	maps := proc.ReadMaps(os.Getpid())
	isSound := own.canChange(maps, copyPayload) && old.canChange(maps, copyPayload)
	if !isSound || goString(old.version) != mpilib.OldEncoding {
		return nil, nil
	}
	return own, old
}

type codec struct{ pack, unpack uintptr }

// inheritedEncoding is among a spawned job's variables if its parent's server has taken the old encoding.
const inheritedEncoding = "TUTTI_PMIX_ENCODING=" + mpilib.OldEncoding

// encoding keeps the server's own to that of the launch's first job. All servers of a launch must be alike. They are,
// since that job's ranks speak one encoding, and its children bring it to any further node.
type encoding struct {
	// own is nil if the encoding stays as it is.
	own *cEncoding
	old codec

	// hasChildren means that a spawned rank has connected.
	hasChildren, isOld atomic.Bool
}

// watch comes before any rank connects. It does nothing if the user has left the server no choice.
//
// The first use of the old encoding shows that a rank speaks it. No call tells that: in version 6.1, PMIx_Data_pack for
// a rank ends that rank's connection.
func (e *encoding) watch(l *Library) {
	own, old := findEncodings(l)
	if own == old {
		return
	}

	// This passes on more arguments than unpack has, so that it spoils no call even if the members change places.
	e.own, e.old = own, old.codec
	old.codec.unpack = purego.NewCallback(func(buffer, into, count, kind, fifth, sixth uintptr) uintptr {
		old.codec = e.old
		if !e.hasChildren.Load() {
			e.takeOld()
		}
		outcome, _, _ := purego.SyscallN(e.old.unpack, buffer, into, count, kind, fifth, sixth)
		return outcome
	})
}

func (e *encoding) takeOld() {
	if e.isOld.CompareAndSwap(false, true) {
		e.own.codec = e.old
	}
}

// inherit comes before a job's ranks start.
func (e *encoding) inherit(j Job) {
	if e.own != nil && j.Parent != "" && slices.Contains(j.Apps[0].Env, inheritedEncoding) {
		e.takeOld()
	}
}

// forChildren returns what a spawn's request must carry.
func (e *encoding) forChildren() job.Env {
	if e.isOld.Load() {
		return job.Env{inheritedEncoding}
	}
	return nil
}
