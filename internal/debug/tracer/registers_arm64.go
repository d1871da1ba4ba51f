package tracer

import (
	"debug/elf"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// epollWait is the system call behind the C function epoll_wait.
const epollWait = unix.SYS_EPOLL_PWAIT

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

// calling takes the registers at a system call's exit, and has the same instruction make another.
func (r registers) calling(number uint64, arguments [4]uint64) registers {
	const instructionSize = 4
	r.Pc, r.Regs[8] = r.Pc-instructionSize, number
	copy(r.Regs[:], arguments[:])
	return r
}

// callOf knows no call here, since its result has already replaced its first argument. So none gets another result.
func callOf(int) (c call, known bool) { return call{}, false }

func setResult(int, int64) {}
