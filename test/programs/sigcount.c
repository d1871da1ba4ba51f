/* Counts the SIGINTs that arrive within half a second of the first. */
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    struct timespec wait = {0, 500000000};
    sigset_t set;
    int count = 1;

    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigprocmask(SIG_BLOCK, &set, NULL);
    printf("ready under %d\n", getppid());
    sigwaitinfo(&set, NULL);
    while (sigtimedwait(&set, NULL, &wait) > 0)
        count++;
    printf("counted %d\n", count);
    return 0;
}
