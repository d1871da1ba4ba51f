#include "go_asm.h"
#include "textflag.h"

#define SYS_openat 56
#define ABORT_BIT 0x20
#define SYS_write 64
#define SYS_sendfile 71
#define SYS_ppoll 73
#define SYS_exit_group 94

GLOBL ·handlerAddress(SB), RODATA|NOPTR, $8
DATA ·handlerAddress(SB)/8, $handler<>(SB)

// The kernel calls this as handler(signal, info, context).
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·lastWill(SB), R9
	MOVWU 16(R1), R10 // info.si_pid
	MOVD will_pid(R9), R11
	CMP R10, R11
	BEQ crashed
	MOVD 40(R2), R10 // context.uc_sigmask, which has it only inside a handler
	TST $ABORT_BIT, R10
	BNE crashed
	MOVD will_goHandler(R9), R10
	B (R10)

crashed:
	ADD $will_executed, R9, R10
	LDAXR (R10), R11
	CBNZ R11, wait
	STLXR R10, (R10), R11
	CBNZ R11, crashed

	MOVD $-100, R0 // AT_FDCWD
	MOVD will_file(R9), R1
	MOVD $0301, R2 // O_WRONLY|O_CREAT|O_EXCL
	MOVD $0600, R3
	MOVD $SYS_openat, R8
	SVC

	MOVD $2, R1
	ADD $will_dumpRead, R9, R2
	MOVD $const_maxKept, R3
	MOVD $SYS_sendfile, R8
	SVC

	MOVD will_stderr(R9), R0
	MOVD will_text(R9), R1
	MOVD will_length(R9), R2
	MOVD $SYS_write, R8
	SVC

	MOVD $125, R0
	MOVD $SYS_exit_group, R8
	SVC

wait:
	MOVD $0, R0
	MOVD $0, R1
	MOVD $0, R2
	MOVD $0, R3
	MOVD $SYS_ppoll, R8
	SVC
	B wait
