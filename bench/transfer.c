/* Prints the microseconds that one operation takes between two ranks: transfer send|put|spawn BYTES */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank;
    char *data;
    MPI_Comm other;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&other);
        return MPI_Finalize();
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int bytes = atoi(argv[2]), put = !strcmp(argv[1], "put"), spawn = !strcmp(argv[1], "spawn");
    int rounds = spawn ? 1 : 100000000 / (bytes + 4000) + 20;
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &data, &window);
    char *own = calloc(1, bytes + 1);
    double began = 0;
    for (int i = -rounds / 10; i < rounds; i++) {
        if (i == 0)
            began = MPI_Wtime();
        if (spawn) {
            MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
            MPI_Comm_disconnect(&other);
        } else if (put) {
            MPI_Win_fence(0, window);
            MPI_Put(own, bytes, MPI_BYTE, !rank, 0, bytes, MPI_BYTE, window);
            MPI_Win_fence(0, window);
        } else {
            MPI_Sendrecv(own, bytes, MPI_BYTE, !rank, 0, data, bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (rank == 0)
        printf("%f\n", (MPI_Wtime() - began) * 1e6 / rounds);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
