// heir PID STATUS is in MPI before its rank's process, PID, ends, and stays there until after that. It exits with STATUS.
// With no arguments it never calls MPI_Init.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
	if (argc < 3) return usleep(200000);

	MPI_Init(&argc, &argv);
	char name[32];
	snprintf(name, sizeof name, "joined.%s", argv[1]);
	fclose(fopen(name, "w"));
	while (kill(atoi(argv[1]), 0) == 0) usleep(10000);

	usleep(300000);
	MPI_Barrier(MPI_COMM_WORLD);
	puts("done");
	MPI_Finalize();
	return atoi(argv[2]);
}
