// signed crashes below functions whose unwind tables have the opcode with which arm64 marks signed return addresses.
#define SIGNED __asm__ volatile(".cfi_escape 0x2d")

__attribute__((noinline)) static int inner(void) {
	SIGNED;
	return *(volatile int *)0;
}

__attribute__((noinline)) static int outer(void) {
	SIGNED;
	return 1 + inner();
}

int main(void) { return 1 + outer(); }
