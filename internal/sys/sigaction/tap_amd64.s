#include "go_asm.h"
#include "textflag.h"

#define SYS_write 1

GLOBL ·tapAddress(SB), RODATA|NOPTR, $8
DATA ·tapAddress(SB)/8, $tap<>(SB)

// The kernel calls this as tap(signal, info, context).
TEXT tap<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·wired(SB), R8
	CMPL 8(SI), $0 // info.si_code, which is 0 for kill(2)
	JNE others
	MOVL 16(SI), AX // info.si_pid
	CMPQ AX, wiring_sender(R8)
	JEQ divert
	CMPQ AX, wiring_second(R8)
	JNE others

divert:
	// info begins with the signal's number, lowest byte first.
	MOVQ wiring_pipe(R8), DI
	MOVQ $1, DX
	MOVQ $SYS_write, AX
	SYSCALL
	RET

others:
	MOVQ wiring_previous(R8)(DI*8), AX
	TESTQ AX, AX
	JEQ done
	JMP AX

done:
	RET
