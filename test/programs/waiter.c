/* Rank 1 does as a Python rank does at sys.exit(3): it gives tutti notice, and calls MPI_Finalize. The others wait for
 * it ("wait"), or pass messages between themselves for 8 s, with some work between ("work"). */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int work(int rank)
{
    double begin = MPI_Wtime();
    int more = 1;
    for (long step = 0; more; step++) {
        more = MPI_Wtime() - begin < 8;
        if (rank == 0)
            MPI_Ssend(&more, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&more, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return puts("done");
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        FILE *notices = fopen(strchr(getenv("TUTTI_EXIT_NOTICE"), ':') + 1, "w");
        fputs("1 1 3\n", notices);
        fclose(notices);
    } else if (!strcmp(argv[1], "work")) {
        work(rank);
    } else if (rank == 0) {
        MPI_Recv(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return rank == 1 ? 3 : 0;
}
