package unwind

import (
	"strconv"
	"strings"

	"tutti/internal/debug/frames"
	"tutti/internal/sys/proc"
)

// Sleeper is a thread that was blocked in the kernel, and was read without being stopped.
type Sleeper struct {
	Stack []frames.Raw
	// Whole is false if the walk has ended early. The kernel shows only the pc and the stack pointer of a thread that
	// sleeps, and some frames need another register.
	Whole bool
	// Call is the number of its system call, or -1 if it is in none, as in a page fault.
	Call int
	// First is the first argument of that call.
	First uint64
}

// Asleep reads a thread that sleeps from the start of the walk to its end. For any other it reports false.
func (p *Process) Asleep(thread int) (Sleeper, bool) {
	switches := proc.SwitchesOf(thread)
	call := callOf(thread)
	sleeper, here, sleeps := parseCall(call)
	if !sleeps {
		return Sleeper{}, false
	}
	sleeper.Stack, sleeper.Whole = p.walk(thread, here)

	// A thread that has woken meanwhile is either still running, or has counted another switch.
	if callOf(thread) != call || proc.SwitchesOf(thread) != switches {
		return Sleeper{}, false
	}
	return sleeper, true
}

func parseCall(call string) (sleeper Sleeper, here position, sleeps bool) {
	fields := strings.Fields(call)
	if len(fields) < 3 { // It is running, or may not be read.
		return Sleeper{}, position{}, false
	}

	sleeper.Call, _ = strconv.Atoi(fields[0])
	sleeper.First, _ = strconv.ParseUint(fields[1], 0, 64)
	top, _ := strconv.ParseUint(fields[len(fields)-2], 0, 64)
	pc, _ := strconv.ParseUint(fields[len(fields)-1], 0, 64)
	return sleeper, position{pc: pc, registers: map[uint64]uint64{stackPointer: top}, exact: true}, true
}

// callOf gives the number and arguments of a sleeping thread's system call, then its stack pointer and its pc.
func callOf(thread int) string { return proc.CallOf(thread) }
