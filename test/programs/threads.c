// threads HOW prints "ready", and then waits in some way, with several threads.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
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

// The caller sleeps uninterruptibly, as on a dead file server, until its child has read the end of stdin.
static void stick(void) {
	char byte;
	if (syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0) == 0) _exit(read(0, &byte, 1));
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
	puts("ready");
	if (!strcmp(how, "stick")) stick();
	if (!strcmp(how, "leave")) pthread_exit(NULL);
	pthread_join(first, NULL);
}
