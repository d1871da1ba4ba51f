/* waits makes system calls with time limits while signals come, and prints how each has ended. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { SHORT_MS = 50, LONG_MS = 1000000, SIGNALS = 5, BYTES = 1 << 20 };

static int poller, ends[2], semaphore, datagrams[2], stream[2], pipes[2], ring, connection[2];
static char sent_bytes[BYTES], got_bytes[BYTES];
/* This lets a wait end, after some signals. */
static void (*release)(void);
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

static int limited(int socket, int ms)
{
    struct timeval limit = {ms / 1000, ms % 1000 * 1000};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    return socket;
}

static int in_socket(int ms) { return read(limited(ends[0], ms), &(char){0}, 1); }

static void send_byte(void) { write(ends[1], "", 1); }

/* A listener that accepts nobody lets a connection wait once its queue is full. */
static int connect_to_full(int family, socklen_t size, int ms)
{
    struct sockaddr_storage address = {family};
    if (family == AF_INET)
        ((struct sockaddr_in *)&address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int listener = socket(family, SOCK_STREAM, 0);
    bind(listener, (void *)&address, size);
    listen(listener, 0);
    size = sizeof address;
    getsockname(listener, (void *)&address, &size);

    int result = 0;
    for (int tries = 0; tries < 9 && result == 0; tries++)
        result = connect(limited(socket(family, SOCK_STREAM, 0), ms), (void *)&address, size);
    return result;
}

static int in_tcp_connect(int ms) { return connect_to_full(AF_INET, sizeof(struct sockaddr_in), ms); }

static int in_unix_connect(int ms) { return connect_to_full(AF_UNIX, sizeof(sa_family_t), ms); }

static int in_recvmmsg(int ms) { return recvmmsg(limited(datagrams[0], ms), (struct mmsghdr[2]){0}, 2, 0, 0); }

static void send_datagram(void) { send(datagrams[1], "", 1, 0); }

static int in_second_message(int ms)
{
    send_datagram();
    return in_recvmmsg(ms);
}

static int in_sendmmsg(int ms)
{
    while (send(datagrams[0], "", 1, MSG_DONTWAIT) > 0) {}
    return sendmmsg(limited(datagrams[0], ms), (struct mmsghdr[2]){0}, 2, 0);
}

/* Where io_uring is forbidden, this fails in the same way with and without a tracer. */
static int in_ring(int ms)
{
    struct io_uring_getevents_arg options = {.ts = (size_t)&(struct timespec){ms / 1000, ms % 1000 * 1000000}};
    int flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    return syscall(SYS_io_uring_enter, ring, 0, 1, flags, &options, sizeof options);
}

static int in_writev(int ms)
{
    enum { FIRST = BYTES / 3 };
    return writev(pipes[1], (struct iovec[]){{sent_bytes, FIRST}, {0, 0}, {sent_bytes + FIRST, BYTES - FIRST}}, 3);
}

static void drain(int from)
{
    memset(got_bytes, 0, BYTES);
    for (int got = 0; got < BYTES; pthread_kill(waiter, SIGWINCH))
        got += read(from, got_bytes + got, BYTES - got < 4096 ? BYTES - got : 4096);
    printf("the bytes are %s\n", memcmp(sent_bytes, got_bytes, BYTES) ? "wrong" : "right");
}

static void drain_pipe(void) { drain(pipes[0]); }

static int in_send(int ms) { return send(stream[1], sent_bytes, BYTES, 0); }

static void drain_stream(void) { drain(stream[0]); }

static int in_sendfile(int ms)
{
    int file = memfd_create("bytes", 0);
    write(file, sent_bytes, BYTES);
    return sendfile(stream[1], file, &(off_t){0}, 2 * BYTES);
}

/* This asks for more than the pipe holds, and must not wait for that. */
static int in_splice(int ms)
{
    int full[2];
    pipe(full);
    fcntl(full[1], F_SETPIPE_SZ, BYTES);
    write(full[1], sent_bytes, BYTES);
    return splice(full[0], 0, stream[1], 0, 2 * BYTES, 0);
}

static int in_stream_sendmmsg(int ms)
{
    enum { QUARTER = BYTES / 4 };
    struct iovec spans[4];
    for (int i = 0; i < 4; i++)
        spans[i] = (struct iovec){sent_bytes + i * QUARTER, QUARTER};
    struct mmsghdr messages[] = {{{.msg_iov = spans, .msg_iovlen = 2}}, {{.msg_iov = spans + 2, .msg_iovlen = 2}}};

    int result = sendmmsg(stream[1], messages, 2, 0);
    return result * 10000000 + messages[0].msg_len + messages[1].msg_len;
}

/* Its buffers are far smaller than BYTES. */
static void connect_by_tcp(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){BYTES / 16}, sizeof(int));
    bind(listener, (void *)&address, sizeof address);
    listen(listener, 1);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});

    connection[1] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(connection[1], SOL_SOCKET, SO_SNDBUF, &(int){BYTES / 16}, sizeof(int));
    connect(connection[1], (void *)&address, sizeof address);
    connection[0] = accept(listener, 0, 0);
}

static int in_tcp_writev(int ms)
{
    enum { SPANS = 256, EACH = BYTES / SPANS };
    struct iovec spans[SPANS];
    for (int i = 0; i < SPANS; i++)
        spans[i] = (struct iovec){sent_bytes + i * EACH, EACH};
    return writev(connection[1], spans, SPANS);
}

static void drain_connection(void) { drain(connection[0]); }

static void reset(void)
{
    setsockopt(connection[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(connection[0]);
}

static void send_tcp_byte(void) { write(connection[0], "", 1); }

static int in_second_tcp_byte(int ms)
{
    send_tcp_byte();
    poll(&(struct pollfd){connection[1], POLLIN}, 1, -1);
    return recv(limited(connection[1], ms), got_bytes, 2, MSG_WAITALL);
}

/* A call that has done a part of its work leaves the reset for the next one. */
static int in_recv_after_part(int ms) { return in_second_tcp_byte(ms) == 1 ? recv(connection[1], got_bytes, 1, 0) : 0; }

static int in_send_after_part(int ms) { return in_tcp_writev(ms) < 0 ? -1 : send(connection[1], "", 1, MSG_NOSIGNAL); }

static int in_second_byte(int ms)
{
    send_byte();
    return recv(limited(ends[0], ms), got_bytes, 2, MSG_WAITALL);
}

/* This signal is blocked until the handler returns, and so comes just as the wait fails. */
static void handle(int signal) { raise(SIGWINCH); }

/* Signals that came faster than a tracer passes them on would never let the waiter run. */
static void await_sleep(void)
{
    for (char state = 0; state != 'S' && !over;) {
        usleep(2000);
        FILE *file = fopen("/proc/self/stat", "r");
        fscanf(file, "%*d %*s %c", &state);
        fclose(file);
    }
}

/* The ignored signals never stop, so a call that began its time anew at each would never end. */
static void *send_signals(void *last)
{
    for (int sent = 0; !over; sent++) {
        await_sleep();
        if (over)
            break;
        if (sent >= SIGNALS && !strcmp(last, "handled"))
            pthread_kill(waiter, SIGUSR1);
        else if (sent == SIGNALS && !strcmp(last, "ready"))
            release();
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
    socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams);
    socketpair(AF_UNIX, SOCK_STREAM, 0, stream);
    pipe(pipes);
    ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    for (int i = 0; i < BYTES; i++)
        sent_bytes[i] = i % 251;
    struct sigaction action = {.sa_handler = handle};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, 0);

    try("epoll_wait", in_epoll, "ignored");
    try("sigtimedwait", in_signal, "ignored");
    try("semtimedop", in_semaphore, "ignored");
    try("read", in_socket, "ignored");
    try("connect by TCP", in_tcp_connect, "ignored");
    try("connect", in_unix_connect, "ignored");
    try("recvmmsg", in_recvmmsg, "ignored");
    try("sendmmsg", in_sendmmsg, "ignored");
    try("io_uring_enter", in_ring, "ignored");
    try("half a recv", in_second_byte, "ignored");
    try("epoll_wait", in_epoll, "handled");
    try("half a recv", in_second_byte, "handled");

    release = send_datagram;
    try("half a recvmmsg", in_second_message, "ready");
    release = drain_pipe;
    try("writev", in_writev, "ready");
    release = drain_stream;
    try("send", in_send, "ready");
    try("sendfile", in_sendfile, "ready");
    try("splice", in_splice, "ready");
    try("sendmmsg on a stream", in_stream_sendmmsg, "ready");
    release = send_byte;
    try("half a recv", in_second_byte, "ready");
    try("read", in_socket, "ready");
    try("epoll_wait", in_epoll, "ready");

    connect_by_tcp();
    try("half a recv by TCP", in_second_tcp_byte, "ignored");
    try("half a recv by TCP", in_second_tcp_byte, "handled");
    release = send_tcp_byte;
    try("half a recv by TCP", in_second_tcp_byte, "ready");
    release = drain_connection;
    try("writev by TCP", in_tcp_writev, "ready");
    release = reset;
    try("a send after a reset", in_send_after_part, "ready");
    connect_by_tcp();
    try("a recv after a reset", in_recv_after_part, "ready");
    return semctl(semaphore, 0, IPC_RMID);
}
