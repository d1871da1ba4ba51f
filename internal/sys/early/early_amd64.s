//go:build !cgo

#include "textflag.h"

#define SIGABRT 6
#define EINVAL 22
#define M_ARENA_MAX -8
#define STACK_SIZE 4194304
#define SYS_write 1
#define SYS_exit_group 231

GLOBL _cgo_sigaction(SB), NOPTR, $8
DATA _cgo_sigaction(SB)/8, $hook<>(SB)

// QUIT, ILL, TRAP, BUS, FPE, SEGV, STKFLT and SYS. Each bit is cleared when the runtime first asks for its signal.
GLOBL dumping<>(SB), NOPTR, $8
DATA dumping<>(SB)/8, $(1<<3 | 1<<4 | 1<<5 | 1<<7 | 1<<8 | 1<<11 | 1<<16 | 1<<31)

GLOBL done<>(SB), NOPTR, $8
GLOBL attributes<>(SB), NOPTR, $64

// The runtime calls this as hook(signal, action, old). Given EINVAL, it makes the system call itself.
TEXT hook<>(SB), NOSPLIT, $16
	TESTQ SI, SI
	JEQ decline
	CMPQ DI, $32
	JCC decline
	MOVQ dumping<>(SB), AX
	BTRQ DI, AX
	JCC abort
	MOVQ AX, dumping<>(SB)
	MOVQ $0, (SI) // SIG_DFL
	JMP decline

abort:
	CMPQ DI, $SIGABRT
	JNE decline
	CMPQ done<>(SB), $0
	JNE decline

	MOVQ $1, done<>(SB)
	LEAQ early<>(SB), AX
	MOVQ AX, (SI)

	MOVQ $M_ARENA_MAX, DI
	MOVQ $1, SI
	CALL early_mallopt(SB)

	LEAQ attributes<>(SB), DI
	CALL early_attr_init(SB)
	LEAQ attributes<>(SB), DI
	MOVQ $STACK_SIZE, SI
	CALL early_attr_setstacksize(SB)
	LEAQ attributes<>(SB), DI
	CALL early_setattr_default(SB)

decline:
	MOVQ $EINVAL, AX
	RET

TEXT early<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ $2, DI
	MOVQ ·earlyText+0(SB), SI
	MOVQ ·earlyText+8(SB), DX
	MOVQ $SYS_write, AX
	SYSCALL

	MOVQ $125, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL
	RET
