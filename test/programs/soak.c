/* The soak's rank. It prints LINES numbered lines, some of them WIDTH long, and notes each in a file afterwards. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char name[32];
    int rank, lines = atoi(argv[1]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sprintf(name, "printed.%d", rank);
    int note = open(name, O_WRONLY | O_CREAT | O_APPEND, 0666);
    for (int line = 0; line < lines; line++) {
        printf("%d %d %0*d\n", rank, line, line % 10 ? 10 : atoi(argv[2]), 0);
        if (write(note, "x", 1) != 1)
            return 2;
        usleep(2000);
    }
    return MPI_Finalize();
}
