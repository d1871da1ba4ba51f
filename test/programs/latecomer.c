// latecomer has its ranks call MPI_Finalize one after another, and the last two talk until then. After that call,
// rank 0 looks for a file that the last rank has written before its own.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int rank, size, token = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, (int[64]){0}, 1, MPI_INT, MPI_COMM_WORLD);

	// A rank answers its peers' farewells only while it is in some MPI call.
	for (int i = 0, found; i < 30 * rank; i++) {
		MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
		usleep(10000);
	}
	if (rank >= size - 2) {
		int other = 2 * size - 3 - rank;
		MPI_Sendrecv_replace(&token, 1, MPI_INT, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	if (rank == size - 1) fclose(fopen("written", "w"));

	MPI_Finalize();
	if (rank == 0) puts(unlink("written") ? "too early" : "all have finished");
	return 0;
}
