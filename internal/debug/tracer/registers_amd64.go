package tracer

import (
	"errors"

	"golang.org/x/sys/unix"
)

// epollWait is the system call behind the C function epoll_wait.
const epollWait = unix.SYS_EPOLL_WAIT

const codeSegment64 = 0x33

// startOf gives the first instruction and the stack of a process that is stopped at the end of an exec.
func startOf(pid int) (entry, stack uint64, err error) {
	r, err := registersOf(pid)
	if err == nil && r.Cs != codeSegment64 {
		err = errors.New("it is no 64-bit program")
	}
	return r.Rip, r.Rsp, err
}

// execInstructions sets rax itself, since the exec that is ending has yet to put its result there.
func execInstructions() []byte {
	return []byte{
		0xb8, unix.SYS_EXECVE, 0, 0, 0, // mov eax, execve
		0x0f, 0x05, // syscall
		0xbf, 126, 0, 0, 0, // mov edi, 126
		0xb8, unix.SYS_EXIT_GROUP, 0, 0, 0, // mov eax, exit_group
		0x0f, 0x05, // syscall
	}
}

func setExecRegisters(pid int, arguments execArguments) error {
	r, err := registersOf(pid)
	if err != nil {
		return err
	}
	r.Rdi, r.Rsi, r.Rdx = arguments.path, arguments.argv, arguments.env
	return setRegisters(pid, r)
}

type registers unix.PtraceRegs

func registersOf(thread int) (r registers, err error) {
	err = unix.PtraceGetRegs(thread, (*unix.PtraceRegs)(&r))
	return r, err
}

func setRegisters(thread int, r registers) error {
	return unix.PtraceSetRegs(thread, (*unix.PtraceRegs)(&r))
}

func (r registers) result() int64 { return int64(r.Rax) }

// calling takes the registers at a system call's exit, and has the same instruction make another.
func (r registers) calling(number uint64, arguments [4]uint64) registers {
	const instructionSize = 2
	r.Rip, r.Rax = r.Rip-instructionSize, number
	r.Rdi, r.Rsi, r.Rdx, r.R10 = arguments[0], arguments[1], arguments[2], arguments[3]
	return r
}

// callOf fails for a 32-bit program, whose calls have other numbers.
func callOf(thread int) (c call, known bool) {
	r, err := registersOf(thread)
	c = call{number: r.Orig_rax, arguments: [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9}, result: r.result()}
	return c, err == nil && r.Cs == codeSegment64
}

// setResult does nothing for a thread that has been killed.
func setResult(thread int, result int64) {
	r, err := registersOf(thread)
	if err == nil {
		r.Rax = uint64(result)
		_ = setRegisters(thread, r)
	}
}
