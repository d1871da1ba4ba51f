//go:build !cgo

#include "textflag.h"

#define SIGABRT 6
#define EINVAL 22
#define M_ARENA_MAX -8
#define STACK_SIZE 4194304
#define SYS_write 64
#define SYS_exit_group 94

GLOBL _cgo_sigaction(SB), NOPTR, $8
DATA _cgo_sigaction(SB)/8, $hook<>(SB)

// QUIT, ILL, TRAP, BUS, FPE, SEGV, STKFLT and SYS. Each bit is cleared when the runtime first asks for its signal.
GLOBL dumping<>(SB), NOPTR, $8
DATA dumping<>(SB)/8, $(1<<3 | 1<<4 | 1<<5 | 1<<7 | 1<<8 | 1<<11 | 1<<16 | 1<<31)

GLOBL done<>(SB), NOPTR, $8
GLOBL attributes<>(SB), NOPTR, $64

// The runtime calls this as hook(signal, action, old). Given EINVAL, it makes the system call itself.
TEXT hook<>(SB), NOSPLIT, $16
	CBZ R1, decline
	CMP $32, R0
	BHS decline
	MOVD $1, R3
	LSL R0, R3, R3
	MOVD dumping<>(SB), R4
	TST R3, R4
	BEQ abort
	BIC R3, R4, R4
	MOVD R4, dumping<>(SB)
	MOVD ZR, (R1) // SIG_DFL
	B decline

abort:
	CMP $SIGABRT, R0
	BNE decline
	MOVD $done<>(SB), R9
	MOVD (R9), R10
	CBNZ R10, decline

	MOVD R0, (R9)
	MOVD $early<>(SB), R10
	MOVD R10, (R1)

	SUB $16, RSP // Go keeps the frame pointer below the stack, where C would overwrite it
	MOVD $M_ARENA_MAX, R0
	MOVD $1, R1
	CALL early_mallopt(SB)

	MOVD $attributes<>(SB), R0
	CALL early_attr_init(SB)
	MOVD $attributes<>(SB), R0
	MOVD $STACK_SIZE, R1
	CALL early_attr_setstacksize(SB)
	MOVD $attributes<>(SB), R0
	CALL early_setattr_default(SB)
	ADD $16, RSP

decline:
	MOVD $EINVAL, R0
	RET

TEXT early<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $2, R0
	MOVD $·earlyText(SB), R9
	MOVD 0(R9), R1
	MOVD 8(R9), R2
	MOVD $SYS_write, R8
	SVC

	MOVD $125, R0
	MOVD $SYS_exit_group, R8
	SVC
	RET
