// stuck HOW hangs with OpenMP's threads started, and with its last rank doing something else than the others.
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile int forever = 1;

static void spinning_worker(void) {
	while (forever) continue;
}

static void blocked_worker(void) {
	while (forever) pause();
}

int main(int argc, char **argv) {
	int rank, size, provided, value = 0, sum;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	const char *how = rank == size - 1 ? argv[1] : "";
	puts("ready");
	fflush(stdout);

#pragma omp parallel
	{
		int from_last = omp_get_num_threads() - 1 - omp_get_thread_num();
		if (!strcmp(how, "workers") && from_last == 1) blocked_worker();
		if (!strcmp(how, "workers") && from_last == 0) spinning_worker();
	}

	if (!strcmp(how, "broadcast")) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
	if (!strcmp(how, "receive")) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
