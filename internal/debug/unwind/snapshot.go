package unwind

import (
	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/symbols"
)

// copiedStack is how much of a stack's inner end a Snapshot holds. The frames beyond it seldom change.
const copiedStack = 24 << 10

// NoCall is the Call of a thread that is in no system call.
const NoCall = -1

// Snapshot is enough of a thread to walk its stack after it has gone on.
type Snapshot struct {
	PC        uint64
	Registers map[uint64]uint64
	Stack     []byte
	// Call is the number of its system call, and First the first argument of that.
	Call   int
	First  uint64
	Asleep bool
}

// SnapshotStopped must be called by the thread's tracer, which has stopped it. It leaves the Call to that.
func SnapshotStopped(thread int) (Snapshot, error) {
	here, err := positionOf(thread)
	if err != nil {
		return Snapshot{}, err
	}
	return snapshotAt(thread, here), nil
}

// SnapshotAsleep reports false for a thread that runs, or may not be read.
func SnapshotAsleep(thread int) (Snapshot, bool) {
	call := callOf(thread)
	sleeper, here, sleeps := parseCall(call)
	if !sleeps {
		return Snapshot{}, false
	}

	s := snapshotAt(thread, here)
	s.Call, s.First, s.Asleep = sleeper.Call, sleeper.First, true
	return s, callOf(thread) == call
}

func snapshotAt(thread int, here position) Snapshot {
	stack := make([]byte, copiedStack)
	local := []unix.Iovec{{Base: &stack[0], Len: copiedStack}}
	remote := []unix.RemoteIovec{{Base: uintptr(here.registers[stackPointer]), Len: copiedStack}}
	copied, _ := unix.ProcessVMReadv(thread, local, remote, 0)
	return Snapshot{PC: here.pc, Registers: here.registers, Stack: stack[:max(copied, 0)], Call: NoCall}
}

// Walk gives the frames of a snapshot, and reports whether it has reached the outermost.
func (p *Process) Walk(thread int, s Snapshot) (stack []frames.Raw, whole bool) {
	memory, _ := openMemory(thread) // Without it, the walk ends where the copy does.
	defer memory.Close()

	w := walker{process: p, memory: memory, copied: s.Stack, copiedFrom: s.Registers[stackPointer]}
	return w.walk(thread, position{pc: s.PC, registers: s.Registers, exact: true})
}

// Remap has later walks go by another map of the process, or by that of another process. The tables that have been
// read are kept.
func (p *Process) Remap(space symbols.Space) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.space = space
}
