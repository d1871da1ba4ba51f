/* A program that is started without a launcher. Its argument says how it, or its child, ends. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void child(const char *how, MPI_Comm parent)
{
    MPI_Barrier(parent);
    if (!strcmp(how, "orphaned"))
        raise(SIGKILL);
    for (;;)
        pause();
}

static void parent(char *self, char *how)
{
    MPI_Comm children;
    MPI_Comm_spawn(self, (char *[]){how, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
    MPI_Barrier(children);
    if (!strcmp(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(how, "killed")) {
        /* This process keeps the connection to mpiexec open until the test closes stdin. */
        if (fork() == 0) {
            close(1);
            close(2);
            _exit(getchar() != EOF);
        }
        raise(SIGKILL);
    }
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (!strcmp(argv[1], "universe")) {
        int *size, found;
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &found);
        printf("universe %d\n", found ? *size : -1);
    } else if (other != MPI_COMM_NULL) {
        child(argv[1], other);
    } else {
        parent(argv[0], argv[1]);
    }
    return MPI_Finalize();
}
