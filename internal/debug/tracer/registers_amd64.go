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

func (r registers) position() position { return position{r.Rip, r.Rsp} }

// after gives the registers with which a call returns.
func (r registers) after(c call) registers {
	a := c.arguments
	r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9 = a[0], a[1], a[2], a[3], a[4], a[5]
	r.Rip, r.Rax = c.position.pc, uint64(c.result)
	return r
}

// before gives the registers with which the next instruction makes a call.
func (r registers) before(c call) registers {
	const instructionSize = 2
	r = r.after(c)
	r.Rip, r.Rax = r.Rip-instructionSize, c.number
	return r
}

// callOf fails for a 32-bit program, whose calls have other numbers.
func callOf(thread int) (c call, known bool) {
	r, err := registersOf(thread)
	arguments := [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9}
	return call{r.Orig_rax, arguments, r.result(), r.position()}, err == nil && r.Cs == codeSegment64
}

// restartEndless is for a tracer that does not stay, and so must let a call with a time limit fail.
func restartEndless(thread int) {
	const restartUnlessHandled = -514 // This is -ERESTARTNOHAND, which becomes EINTR again if a handler runs.
	c, known := callOf(thread)
	if !known || c.result != interrupted {
		return
	}

	found, isWait := limitOf(thread, c)
	if isWait && found.length < 0 {
		c.result = restartUnlessHandled
		apply(thread, remedy{leave: &c})
	}
}
