#include "go_asm.h"
#include "textflag.h"

#define SYS_write 64

GLOBL ·tapAddress(SB), RODATA|NOPTR, $8
DATA ·tapAddress(SB)/8, $tap<>(SB)

// The kernel calls this as tap(signal, info, context).
TEXT tap<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·wired(SB), R9
	MOVWU 8(R1), R10 // info.si_code, which is 0 for kill(2)
	CBNZ R10, others
	MOVWU 16(R1), R10 // info.si_pid
	MOVD wiring_sender(R9), R11
	CMP R10, R11
	BEQ divert
	MOVD wiring_second(R9), R11
	CMP R10, R11
	BNE others

divert:
	// info begins with the signal's number, lowest byte first.
	MOVD wiring_pipe(R9), R0
	MOVD $1, R2
	MOVD $SYS_write, R8
	SVC
	RET

others:
	ADD $wiring_previous, R9
	MOVD (R9)(R0<<3), R10
	CBZ R10, done
	B (R10)

done:
	RET
