/* Fails unless the ranks form one job of the size given. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int one = 1, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return argc != 2 || sum != atoi(argv[1]);
}
