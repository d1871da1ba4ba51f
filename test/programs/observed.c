/* observed HOW does something that a tracer could disturb, and prints what came of it. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef SELF_TRACING
#include <sys/ptrace.h>
#endif

static void *leak(void *unused) { return malloc(64) ? unused : 0; }

static void job_control(void)
{
    int stopped, ended;
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        _exit(5);
    }
    waitpid(child, &stopped, WUNTRACED);
    kill(child, SIGCONT);
    waitpid(child, &ended, 0);
    printf("stopped %d, exited %d\n", WSTOPSIG(stopped) == SIGSTOP, WEXITSTATUS(ended));
}

static void await_sleep(pid_t pid)
{
    char path[64], state = 0;
    sprintf(path, "/proc/%d/stat", pid);
    while (state != 'S') {
        FILE *file = fopen(path, "r");
        if (!file || fscanf(file, "%*d %*s %c", &state) != 1)
            _exit(1);
        fclose(file);
    }
}

/* The child sends a signal that its parent ignores, and only then makes the pipe readable. */
static void ignored_signal(void)
{
    int ends[2], poller = epoll_create(1);
    struct epoll_event event = {.events = EPOLLIN};
    if (pipe(ends) || epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event))
        exit(1);
    if (fork() == 0) {
        await_sleep(getppid());
        kill(getppid(), SIGWINCH);
        await_sleep(getppid());
        _exit(write(ends[1], "", 1) != 1);
    }
    printf("epoll_wait gave %d\n", epoll_wait(poller, &event, 1, -1));
    wait(0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (!strcmp(argv[1], "leak") && !pthread_create(&thread, 0, leak, 0))
        pthread_join(thread, 0);
    if (!strcmp(argv[1], "stop"))
        job_control();
    if (!strcmp(argv[1], "ignore"))
        ignored_signal();
    if (!strcmp(argv[1], "ids"))
        printf("user %d group %d with '%s' and '%s'\n", geteuid(), getegid(), argv[2], getenv("WORD"));
#ifdef SELF_TRACING
    printf("ptrace gave %ld\n", ptrace(PTRACE_TRACEME, 0, 0, 0));
#endif
    return 0;
}
