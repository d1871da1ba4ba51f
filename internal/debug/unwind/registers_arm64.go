package unwind

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

const framePointer, linkRegister, stackPointer = 29, 30, 31

func positionOf(thread int) (position, error) {
	var r unix.PtraceRegsArm64
	err := unix.PtraceGetRegSetArm64(thread, int(elf.NT_PRSTATUS), &r)

	here := position{pc: r.Pc, registers: map[uint64]uint64{stackPointer: r.Sp}, exact: true}
	for number, value := range r.Regs {
		here.registers[uint64(number)] = value
	}
	return here, err
}

// beforeCall undoes a call whose function has not begun.
func (walker) beforeCall(here position) position {
	return position{pc: here.registers[linkRegister], registers: here.registers}
}
