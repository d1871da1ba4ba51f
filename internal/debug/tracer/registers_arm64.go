package tracer

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// epollWait is the system call behind the C function epoll_wait.
const epollWait = unix.SYS_EPOLL_PWAIT

const (
	callInstruction = 0xd4000001 // svc 0
	instructionSize = 4
)

// startOf gives the first instruction and the stack of a process that is stopped at the end of an exec.
func startOf(pid int) (entry, stack uint64, err error) {
	r, err := registersOf(pid)
	if err == nil && r.Pc == 0 { // The registers of a 32-bit program fill only the first few.
		err = errors.New("it is no 64-bit program")
	}
	return r.Pc, r.Sp, err
}

// execInstructions takes the path from x3, since the exec that is ending has yet to put its result in x0.
func execInstructions() []byte {
	code, _ := binary.Append(nil, binary.LittleEndian, []uint32{
		0xaa0303e0,                          // mov x0, x3
		0xd2800008 | unix.SYS_EXECVE<<5,     // mov x8, execve
		0xd4000001,                          // svc 0
		0xd2800000 | 126<<5,                 // mov x0, 126
		0xd2800008 | unix.SYS_EXIT_GROUP<<5, // mov x8, exit_group
		0xd4000001,                          // svc 0
	})
	return code
}

func setExecRegisters(pid int, arguments execArguments) error {
	r, err := registersOf(pid)
	if err != nil {
		return err
	}
	r.Regs[3], r.Regs[1], r.Regs[2] = arguments.path, arguments.argv, arguments.env
	return setRegisters(pid, r)
}

type registers unix.PtraceRegsArm64

func registersOf(thread int) (r registers, err error) {
	err = unix.PtraceGetRegSetArm64(thread, int(elf.NT_PRSTATUS), (*unix.PtraceRegsArm64)(&r))
	return r, err
}

func setRegisters(thread int, r registers) error {
	return unix.PtraceSetRegSetArm64(thread, int(elf.NT_PRSTATUS), (*unix.PtraceRegsArm64)(&r))
}

func (r registers) result() int64 { return int64(r.Regs[0]) }

func (r registers) position() position { return position{r.Pc, r.Sp} }

// after gives the registers with which a call returns.
func (r registers) after(c call) registers {
	copy(r.Regs[:], c.arguments[:])
	r.Pc, r.Regs[0], r.Regs[8] = c.position.pc, uint64(c.result), c.number
	return r
}

// before gives the registers with which the next instruction makes a call.
func (r registers) before(c call) registers {
	r = r.after(c)
	r.Pc, r.Regs[0] = r.Pc-instructionSize, c.arguments[0]
	return r
}

// callOf goes by the instruction before, since the kernel has forgotten the call's number by the time of a signal's
// stop. A thread that still has one is in its call, as at the event of a fork.
func callOf(thread int) (c call, known bool) {
	const noCall = -1
	var instruction uint32
	r, err := registersOf(thread)
	if err != nil || !readAt(thread, r.Pc-instructionSize, &instruction) || instruction != callInstruction {
		return call{}, false
	}
	if hasLeftHandler(thread, r) {
		return call{}, false
	}

	saved, err := savedCallOf(thread)
	return call{r.Regs[8], saved.arguments, r.result(), r.position()}, err == nil && int32(saved.number) == noCall
}

// hasLeftHandler tells the end of rt_sigreturn from that of the call whose registers it has restored, and whose first
// argument is lost by then. The signal's frame still lies below the stack, unless the handler had a stack of its own.
func hasLeftHandler(thread int, r registers) bool {
	// These are the sizes of a frame record and of struct rt_sigframe, and the place of the registers in the latter.
	const recordSize, frameSize, offset = 16, 4688, 312
	frame := (r.Sp-recordSize)&^15 - frameSize

	var saved registers
	found := readAt(thread, frame+offset, &saved)
	return found && saved.Regs == r.Regs && saved.position() == r.position()
}

// savedCall is struct ptrace_syscall_info, as far as the arguments.
type savedCall struct {
	kind      uint8
	_         [23]byte
	number    uint64
	arguments [6]uint64
}

// savedCallOf finds the first argument, which the result has replaced in x0. The kernel keeps it as orig_x0, and tells
// that only of a stop whose code is that of a call's entry or of seccomp. So the stop gets the latter for that moment.
//
// /proc would show it too once the thread had a number again, but later kernels overwrite orig_x0 as that is set.
func savedCallOf(thread int) (saved savedCall, err error) {
	var own unix.Siginfo
	err = exchange(unix.PTRACE_GETSIGINFO, thread, 0, unsafe.Pointer(&own))
	if err != nil {
		return savedCall{}, err
	}

	ofSeccomp := unix.Siginfo{Signo: own.Signo, Code: int32(unix.SIGTRAP) | unix.PTRACE_EVENT_SECCOMP<<8}
	err = errors.Join(
		exchange(unix.PTRACE_SETSIGINFO, thread, 0, unsafe.Pointer(&ofSeccomp)),
		exchange(unix.PTRACE_GET_SYSCALL_INFO, thread, unsafe.Sizeof(saved), unsafe.Pointer(&saved)),
		exchange(unix.PTRACE_SETSIGINFO, thread, 0, unsafe.Pointer(&own)),
	)
	if err == nil && saved.kind != unix.PTRACE_SYSCALL_INFO_SECCOMP {
		err = errors.New("the kernel does not tell a call's arguments")
	}
	return saved, err
}

// exchange is order for a request that reads or fills a structure.
func exchange(request uintptr, thread int, size uintptr, data unsafe.Pointer) error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(thread), size, uintptr(data), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// restartEndless does nothing here. Only a tracer that stays can let the call fail after all, should a handler run.
func restartEndless(int) {}
