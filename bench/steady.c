/* steady latency|compute: prints the milliseconds that a fixed amount of work takes, after a second of the same. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static void work(int is_latency_bound, long steps)
{
    for (long step = 0; step < steps; step++) {
        double sum = 1, total;
        for (long i = 0; !is_latency_bound && i < 5000000; i++)
            sum = sum * 0.999999 + 1e-3;
        MPI_Allreduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int is_latency_bound = !strcmp(argv[1], "latency");
    long steps = is_latency_bound ? 4000000 : 130;

    work(is_latency_bound, steps / 2);
    double began = MPI_Wtime();
    work(is_latency_bound, steps);
    if (rank == 0)
        printf("%.1f\n", (MPI_Wtime() - began) * 1e3);
    return MPI_Finalize();
}
