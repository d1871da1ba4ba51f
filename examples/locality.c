/* Prints each rank's CPUs and the size of its NUMA communicator. Builds with any MPI. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static void allowed_cpus(char *list)
{
    char line[4096];
    FILE *status = fopen("/proc/self/status", "r");
    strcpy(list, "?");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "Cpus_allowed_list: %255s", list);
    if (status)
        fclose(status);
}

static MPI_Comm numa_communicator(void)
{
    MPI_Comm numa = MPI_COMM_NULL;
#if defined(OPEN_MPI)
    MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_NUMA, 0, MPI_INFO_NULL, &numa);
#elif MPI_VERSION >= 4
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", "numanode");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &numa);
    MPI_Info_free(&info);
#endif
    return numa;
}

int main(int argc, char **argv)
{
    char cpus[256], host[MPI_MAX_PROCESSOR_NAME];
    int rank, size, length, peers;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    allowed_cpus(cpus);
    MPI_Comm numa = numa_communicator();
    if (numa == MPI_COMM_NULL) {
        /* MPICH answers so when the domain would be the whole node. */
        printf("rank %d of %d on %s: CPUs %s, no NUMA communicator smaller than the node\n", rank, size, host, cpus);
    } else {
        MPI_Comm_size(numa, &peers);
        printf("rank %d of %d on %s: CPUs %s, NUMA communicator of %d\n", rank, size, host, cpus, peers);
        MPI_Comm_free(&numa);
    }
    MPI_Finalize();
    return 0;
}
