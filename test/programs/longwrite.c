/* longwrite makes one write that is too large for a pipe, and tells its result on stderr. It lasts as long as its
   stdin, and has a child that only waits. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static char bytes[1 << 22];

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        close(1);
        close(2);
        return getchar();
    }

    fprintf(stderr, "%d\n", child);
    long count = write(1, bytes, sizeof bytes);
    close(1);
    fprintf(stderr, "%ld\n", count);
    getchar();
    return 0;
}
