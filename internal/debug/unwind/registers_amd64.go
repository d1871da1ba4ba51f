package unwind

import "golang.org/x/sys/unix"

const framePointer, stackPointer = 6, 7

func positionOf(thread int) (position, error) {
	var r unix.PtraceRegs
	err := unix.PtraceGetRegs(thread, &r)

	here := position{pc: r.Rip, registers: map[uint64]uint64{}, exact: true}
	for number, value := range []uint64{
		r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15,
		r.Rip,
	} {
		here.registers[uint64(number)] = value
	}
	return here, err
}

// beforeCall undoes a call whose function has not begun.
func (w walker) beforeCall(here position) position {
	top := here.registers[stackPointer]
	here.registers[stackPointer] = top + wordSize
	return position{pc: w.word(top), registers: here.registers}
}
