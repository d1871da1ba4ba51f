/* Prints with the C library's own buffering, and then aborts or hangs. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank;
    puts("before");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("step 1\t\r\x04\xff");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && !strcmp(argv[1], "abort"))
        abort();
    pause();
}
