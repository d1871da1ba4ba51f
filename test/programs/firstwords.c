/* Copies stdin to stdout with the C library's own buffering, and crashes before it reaches MPI_Init. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int byte; (byte = getchar()) != EOF;)
        putchar(byte);
    raise(SIGSEGV);
    MPI_Init(&argc, &argv);
    return MPI_Finalize();
}
