package tracer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// The kernel closes the memory of a program that its user may not read, to a tracer too. That can still set registers,
// and so have the process make system calls. Its memory stays closed.

// repeatExecUnread is repeatExec for such a process. If it fails, the process goes on as it was.
func repeatExecUnread(pid int) error {
	_, stack, err := startOf(pid)
	if err != nil {
		return err
	}
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return err
	}
	argv := stack + wordSize
	env := argv + uint64(bytes.Count(line, []byte{0})+1)*wordSize

	// The three stops are the exec's exit, and the entry and the exit of the program's first call.
	p := caller{pid: pid}
	p.advance(3)
	p.saved, err = registersOf(pid)
	err = errors.Join(p.err, err)
	if err != nil {
		return err
	}

	// So far below the stack's top all is still zero, which ends both texts.
	const ownLink, depth = "/proc/self/exe\x00\x00", 8 * unix.PathMax
	link := stack - depth
	path := link + uint64(len(ownLink))
	p.store(link, []byte(ownLink))
	p.call(unix.SYS_READLINKAT, 0, link, path, unix.PathMax)
	if p.err != nil {
		return errors.Join(p.err, setRegisters(pid, p.saved))
	}
	return setRegisters(pid, p.saved.calling(unix.SYS_EXECVE, [6]uint64{path, argv, env}))
}

// caller makes system calls in a stopped process. After an error it does nothing more.
type caller struct {
	pid int
	// saved are the registers at the exit of a call.
	saved registers
	err   error
}

// advance lets the process pass some entries and exits of calls. It has no handler yet for a signal that comes between.
func (p *caller) advance(stops int) {
	signal := 0
	for stops > 0 && p.err == nil {
		p.err = order(unix.PTRACE_SYSCALL, p.pid, signal)
		if p.err != nil {
			return
		}

		s, stopped, err := awaitStop(unix.P_PID, p.pid)
		signal = 0
		switch {
		case !stopped:
			p.err = errors.Join(unix.ESRCH, err)
		case s.signal == callStop:
			stops--
		default:
			signal = s.pending()
		}
	}
}

// calling takes the registers at a system call's exit, and has the same instruction make another.
func (r registers) calling(number uint64, arguments [6]uint64) registers {
	return r.before(call{number: number, arguments: arguments, position: r.position()})
}

func (p *caller) call(number uint64, first, second, third, fourth uint64) {
	if p.err != nil {
		return
	}
	p.err = setRegisters(p.pid, p.saved.calling(number, [6]uint64{first, second, third, fourth}))
	p.advance(2)

	after, err := registersOf(p.pid)
	p.err = errors.Join(p.err, err)
	if p.err == nil && after.result() < 0 {
		p.err = unix.Errno(-after.result())
	}
}

// store writes whole words. The kernel takes any word for the address of a thread's robust futexes, and hands it back
// in memory. The exec forgets it.
func (p *caller) store(address uint64, text []byte) {
	const headSize = 3 * wordSize
	lengthAt := address - wordSize
	for word := range slices.Chunk(text, wordSize) {
		p.call(unix.SYS_SET_ROBUST_LIST, binary.NativeEndian.Uint64(word), headSize, 0, 0)
		p.call(unix.SYS_GET_ROBUST_LIST, 0, address, lengthAt, 0)
		address += wordSize
	}
}
