/* grow HOST spawns one child on a host that it adds to the launch. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char host[64] = "";
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);

    if (other == MPI_COMM_NULL) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "add-host", argv[1]);
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, info, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Info_free(&info);
        MPI_Recv(host, sizeof host, MPI_CHAR, 0, 0, other, MPI_STATUS_IGNORE);
        printf("child on %s\n", host);
    } else {
        gethostname(host, sizeof host);
        MPI_Send(host, sizeof host, MPI_CHAR, 0, 0, other);
    }

    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
