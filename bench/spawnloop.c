/* The least that any launcher must do: start N copies of a program, and wait for them. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

extern char **environ;

int main(int argc, char **argv)
{
    int status, failed = argc < 3;
    pid_t pid;
    for (int i = 0; !failed && i < atoi(argv[1]); i++)
        failed = posix_spawn(&pid, argv[2], NULL, NULL, argv + 2, environ);
    while (wait(&status) > 0)
        failed |= status;
    return failed != 0;
}
