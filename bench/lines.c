/* Each rank prints N records of ten 64-byte lines, as a solver prints a table at every step. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { LINES = 10, WIDTH = 64 };

int main(int argc, char **argv)
{
    char record[LINES * WIDTH + 1];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < atoi(argv[1]); step++) {
        for (int line = 0; line < LINES; line++)
            sprintf(record + line * WIDTH, "rank %8d step %12d field %8d %16s\n", rank, step, line, "converging");
        fputs(record, stdout);
    }
    return MPI_Finalize();
}
