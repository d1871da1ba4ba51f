#include "textflag.h"

GLOBL ·discardAddress(SB), RODATA|NOPTR, $8
DATA ·discardAddress(SB)/8, $discard<>(SB)

TEXT discard<>(SB), NOSPLIT|NOFRAME, $0
	RET
