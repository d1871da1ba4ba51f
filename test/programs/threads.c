// threads HOW prints "ready", and then waits in some way, with several threads.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int received;

static void count(int signal) { __atomic_add_fetch(&received, 1, __ATOMIC_SEQ_CST); }

static void *rest(void *unused) {
	for (;;) pause();
}

static void *spin(void *unused) {
	struct timespec now;
	for (;;) clock_gettime(CLOCK_MONOTONIC, &now);
}

// A stop would make this call fail, and so end the program.
static void *serve(void *unused) {
	struct epoll_event event;
	epoll_wait(epoll_create(1), &event, 1, 3600 * 1000);
	exit(9);
}

// So would it this one, whose socket has a time limit.
static void *receive(void *unused) {
	int ends[2];
	char byte;
	struct timeval hour = {3600};
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour);
	exit(read(ends[0], &byte, 1) < 0 ? 9 : 8);
}

// The caller sleeps uninterruptibly, as on a dead file server, until its child has read the end of stdin.
static void stick(void) {
	char byte;
	if (syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0) == 0) _exit(read(0, &byte, 1));
}

// This calls a function as a JIT compiler's code would, which has a frame pointer and neither a file nor a table.
static void call_through_generated_code(void *(*function)(void *)) {
#ifdef __x86_64__
	const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7}; // push rbp; mov rbp, rsp; call rdi
#else
	const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000}; // stp x29, x30, [sp, -16]!; mov x29, sp; blr x0
#endif
	char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof code);
	__builtin___clear_cache(page, page + sizeof code);
	((void (*)(void *))page)(function);
}

static pthread_t start(void *(*work)(void *)) {
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	return thread;
}

// The other thread blocks all signals, so each SIGRTMIN is handled here before the count is printed.
static void tally(void) {
	sigset_t all;
	sigfillset(&all);
	signal(SIGRTMIN, count);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	start(spin);
	pthread_sigmask(SIG_UNBLOCK, &all, NULL);
	puts("ready");
	while (getchar() != EOF) continue;
	printf("%d\n", received);
	exit(0);
}

int main(int argc, char **argv) {
	const char *how = argv[1];
	setbuf(stdout, NULL);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // Open MPI and UCX do this too, for their copies between ranks.
	if (!strcmp(how, "tally")) tally();

	pthread_t first = start(rest);
	start(rest);
	start(spin);
	if (!strcmp(how, "serve")) start(serve);
	if (!strcmp(how, "receive")) start(receive);
	puts("ready");
	if (!strcmp(how, "stick")) stick();
	if (!strcmp(how, "generate")) call_through_generated_code(rest);
	if (!strcmp(how, "leave")) pthread_exit(NULL);
	pthread_join(first, NULL);
}
