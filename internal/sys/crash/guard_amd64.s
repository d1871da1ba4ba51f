#include "go_asm.h"
#include "textflag.h"

#define ABORT_BIT 0x20
#define SYS_write 1
#define SYS_pause 34
#define SYS_sendfile 40
#define SYS_exit_group 231
#define SYS_openat 257

GLOBL ·handlerAddress(SB), RODATA|NOPTR, $8
DATA ·handlerAddress(SB)/8, $handler<>(SB)

// The kernel calls this as handler(signal, info, context).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·lastWill(SB), R8
	MOVL 16(SI), AX // info.si_pid
	CMPQ AX, will_pid(R8)
	JEQ crashed
	TESTQ $ABORT_BIT, 296(DX) // context.uc_sigmask, which has it only inside a handler
	JNE crashed
	MOVQ will_goHandler(R8), AX
	JMP AX

crashed:
	MOVQ $1, AX
	XCHGQ AX, will_executed(R8)
	TESTQ AX, AX
	JNE wait

	MOVQ $-100, DI // AT_FDCWD
	MOVQ will_file(R8), SI
	MOVQ $0301, DX // O_WRONLY|O_CREAT|O_EXCL
	MOVQ $0600, R10
	MOVQ $SYS_openat, AX
	SYSCALL

	MOVQ AX, DI
	MOVQ $2, SI
	LEAQ will_dumpRead(R8), DX
	MOVQ $const_maxKept, R10
	MOVQ $SYS_sendfile, AX
	SYSCALL

	MOVQ will_stderr(R8), DI
	MOVQ will_text(R8), SI
	MOVQ will_length(R8), DX
	MOVQ $SYS_write, AX
	SYSCALL

	MOVQ $125, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL

wait:
	MOVQ $SYS_pause, AX
	SYSCALL
	JMP wait
