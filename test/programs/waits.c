/* waits makes system calls with time limits while signals come, and prints how each has ended. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { SHORT_MS = 50, LONG_MS = 1000000, SIGNALS = 5 };

static int poller, ends[2], semaphore;
static pthread_t waiter;
static volatile int over;

static int in_epoll(int ms) { return epoll_wait(poller, &(struct epoll_event){0}, 1, ms); }

static int in_signal(int ms)
{
    sigset_t none;
    sigemptyset(&none);
    return sigtimedwait(&none, 0, &(struct timespec){ms / 1000, ms % 1000 * 1000000});
}

static int in_semaphore(int ms)
{
    return semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){ms / 1000, ms % 1000 * 1000000});
}

static int in_socket(int ms)
{
    struct timeval limit = {ms / 1000, ms % 1000 * 1000};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    return read(ends[0], &(char){0}, 1);
}

static void handle(int signal) {}

/* The ignored signals never stop, so a call that began its time anew at each would never end. */
static void *send_signals(void *last)
{
    for (int sent = 0; !over; sent++) {
        usleep(2000);
        if (sent >= SIGNALS && !strcmp(last, "handled"))
            pthread_kill(waiter, SIGUSR1);
        else if (sent == SIGNALS && !strcmp(last, "ready"))
            write(ends[1], "", 1);
        else
            pthread_kill(waiter, SIGWINCH);
    }
    return 0;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static void try(const char *name, int (*wait)(int), char *last)
{
    int limit = strcmp(last, "ignored") ? LONG_MS : SHORT_MS;
    pthread_t sender;
    over = 0;
    pthread_create(&sender, 0, send_signals, last);

    double began = now();
    int result = wait(limit), error = errno;
    int early = limit == SHORT_MS && now() - began < limit / 2;
    over = 1;
    pthread_join(sender, 0);
    printf("%s, %s: %d %s%s\n", name, last, result, result < 0 ? strerror(error) : "", early ? " early" : "");
}

int main(void)
{
    waiter = pthread_self();
    poller = epoll_create(1);
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN});
    signal(SIGUSR1, handle);

    try("epoll_wait", in_epoll, "ignored");
    try("sigtimedwait", in_signal, "ignored");
    try("semtimedop", in_semaphore, "ignored");
    try("read", in_socket, "ignored");
    try("epoll_wait", in_epoll, "handled");
    try("read", in_socket, "ready");
    try("epoll_wait", in_epoll, "ready");
    return semctl(semaphore, 0, IPC_RMID);
}
