/* Makes system calls that a stop would cut short, without end. It exits with the name of the first that goes wrong.
 * With an argument it sends itself signals instead, each of which must arrive once and with its value. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#define BYTES (256 << 10)

static int pipes[2], stream[2];
static volatile unsigned received;

static void check(int ok, const char *call)
{
    if (!ok) {
        puts(call);
        exit(1);
    }
}

static void *drain(void *descriptor)
{
    char buffer[4096];
    while (read(*(int *)descriptor, buffer, sizeof buffer) > 0) {}
    return NULL;
}

static void receive(int signal, siginfo_t *info, void *context)
{
    received += info->si_value.sival_int;
}

static void send_signals(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = receive, .sa_flags = SA_SIGINFO}, NULL);
    for (unsigned sent = 7;; sent += 7) {
        pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){.sival_int = 7});
        check(received == sent, "pthread_sigqueue");
    }
}

int main(int argc, char **argv)
{
    static char bytes[BYTES];
    int poller = epoll_create(1), zeros = open("/dev/zero", O_RDONLY);
    pthread_t thread;
    sigset_t none;
    sigemptyset(&none);
    check(pipe(pipes) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0, "pipe");
    pthread_create(&thread, NULL, drain, &pipes[0]);
    pthread_create(&thread, NULL, drain, &stream[0]);
    puts("ready");
    fflush(stdout);

    if (argc > 1)
        send_signals();
    for (;;) {
        check(epoll_wait(poller, &(struct epoll_event){0}, 1, 1) == 0, "epoll_wait");
        check(sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = 100000}) < 0 && errno == EAGAIN, "sigtimedwait");
        check(write(pipes[1], bytes, BYTES) == BYTES, "write");
        check(send(stream[1], bytes, BYTES, 0) == BYTES, "send");
        check(read(zeros, bytes, BYTES) == BYTES, "read");
        check(getrandom(bytes, BYTES, 0) == BYTES, "getrandom");
    }
}
