// together has eight threads crash at the same moment.
#include <pthread.h>

enum { threads = 8 };
static pthread_barrier_t start;

static void *work(void *unused) {
	pthread_barrier_wait(&start);
	*(volatile int *)0 = 1; // the line of the fault
	return unused;
}

int main(void) {
	pthread_t thread;
	pthread_barrier_init(&start, 0, threads);
	for (int i = 0; i < threads; i++) pthread_create(&thread, 0, work, 0);
	return pthread_join(thread, 0);
}
