package tracer

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"

	"tutti/internal/sys/proc"
)

const wordSize = 8

// execArguments are the addresses, in a process, of what execve takes.
type execArguments struct{ path, argv, env uint64 }

// repeatExec has a process that is stopped at the end of an exec make that exec again when it goes on. The kernel
// decides on a program's rights during the exec, so only another one, with no tracer, can grant them.
func repeatExec(pid int) error {
	memory, err := proc.OpenMemory(pid)
	if err != nil {
		return err
	}
	defer memory.Close()

	entry, stack, err := startOf(pid)
	if err != nil {
		return err
	}
	program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	if err != nil {
		return err
	}

	// The new stack holds the count of arguments, and then two lists that each end in a null pointer.
	var count [wordSize]byte
	_, err = memory.ReadAt(count[:], int64(stack))
	if err != nil {
		return err
	}
	arguments := execArguments{argv: stack + wordSize}
	arguments.env = arguments.argv + (binary.NativeEndian.Uint64(count[:])+1)*wordSize

	// The path goes below the stack's top, where nothing is yet.
	path := append([]byte(pathInside(pid, program)), 0)
	arguments.path = stack - uint64(len(path))
	_, err = memory.WriteAt(path, int64(arguments.path))
	if err != nil {
		return err
	}

	// The instructions go into the process's private copy of its first page of code.
	_, err = memory.WriteAt(execInstructions(), int64(entry))
	if err != nil {
		return err
	}
	return setExecRegisters(pid, arguments)
}

// pathInside gives the path that the process can open. One that has changed its root is shown with that in front.
func pathInside(pid int, shown string) string {
	root, _ := os.Readlink(fmt.Sprintf("/proc/%d/root", pid))
	inside, isBelow := strings.CutPrefix(shown, root+"/")
	if isBelow {
		return "/" + inside
	}
	return shown
}
