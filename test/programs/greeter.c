/* greeter [hold | fail] says who it is, as "mpitest hello" does. With hold, it then says its ports and waits for the
 * file "go". With fail, rank 1 of the first attempt aborts. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, own, sum;
    const char *step = argc > 1 ? argv[1] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    own = rank + 1;
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d sum %d\n", rank, size, sum);

    if (*step && rank == 0) printf("ports %s secret %s\n", getenv("PMI_CONTROL_PORT"), getenv("PMI_SHARED_SECRET"));
    MPI_Barrier(MPI_COMM_WORLD);
    while (!strcmp(step, "hold") && access("go", F_OK)) usleep(2000);
    if (!strcmp(step, "fail") && rank == 1 && !atoi(getenv("TUTTI_RESTART_COUNT"))) MPI_Abort(MPI_COMM_WORLD, 7);
    return MPI_Finalize();
}
