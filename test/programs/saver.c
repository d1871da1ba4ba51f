/* At SIGTERM each rank takes its time, reports to rank 0, finalizes, and only then writes its file. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t warned;

static void warn(int signal) { warned = signal; }

int main(void) {
    int rank, sum = 0, one = 1;
    char name[32];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    signal(SIGTERM, warn);
    printf("ready %d\n", rank);
    while (!warned) usleep(1000);

    printf("warned %d\n", rank);
    sleep(2);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    fprintf(stderr, "saved %d of %d\n", rank, sum);
    MPI_Finalize();

    snprintf(name, sizeof name, "finalized.%d", rank);
    FILE *mark = fopen(name, "w");
    return mark == NULL || fclose(mark) != 0;
}
