/* The MPI program of the end-to-end tests. Its first argument picks a scenario. */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;

static void hello(char **args)
{
    int sum, one = rank + 1;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d sum %d\n", rank, size, sum);
}

/* Sends 1 MiB from every rank to every rank, and checks each byte. */
static void alltoall(char **args)
{
    const size_t block = 1 << 20;
    unsigned char *out = malloc(block * size), *in = malloc(block * size);
    size_t wrong = 0;
    for (size_t i = 0; i < block * size; i++)
        out[i] = rank * 31 + i / block * 7 + i % 251;
    MPI_Alltoall(out, block, MPI_BYTE, in, block, MPI_BYTE, MPI_COMM_WORLD);
    for (size_t i = 0; i < block * size; i++)
        wrong += in[i] != (unsigned char)(i / block * 31 + rank * 7 + (rank * block + i % block) % 251);
    printf("rank %d wrong %zu\n", rank, wrong);
}

/* Makes a communicator of the even ranks, without the others. */
static void subset(char **args)
{
    MPI_Group world, evens;
    MPI_Comm comm;
    int range[1][3] = {{0, size - 1, 2}}, sum = -1;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_range_incl(world, 1, range, &evens);
    if (rank % 2 == 0) {
        MPI_Comm_create_group(MPI_COMM_WORLD, evens, 0, &comm);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
        MPI_Comm_free(&comm);
    }
    printf("rank %d sum %d\n", rank, sum);
}

static int attribute(int key)
{
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    return found ? *value : -1;
}

static void attributes(char **args)
{
    printf("rank %d app %d universe %d\n", rank, attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
}

/* Returns 0 for MPI_COMM_NULL. */
static int split_size(int type, MPI_Info info)
{
    MPI_Comm part;
    int members = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part);
    if (part != MPI_COMM_NULL) {
        MPI_Comm_size(part, &members);
        MPI_Comm_free(&part);
    }
    return members;
}

#ifdef OPEN_MPI
#define LEVEL(type, name) split_size(OMPI_COMM_TYPE_##type, MPI_INFO_NULL)
#else
#define LEVEL(type, name) guided_size(name)
static int guided_size(const char *resource)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", resource);
    int members = split_size(MPI_COMM_TYPE_HW_GUIDED, info);
    MPI_Info_free(&info);
    return members;
}
#endif

static void split(char **args)
{
    int node = split_size(MPI_COMM_TYPE_SHARED, MPI_INFO_NULL);
    int package = LEVEL(SOCKET, "package");
    int numa = LEVEL(NUMA, "numanode");
    int l3 = LEVEL(L3CACHE, "l3cache");
    int core = LEVEL(CORE, "core");
    printf("rank %d node %d package %d numa %d l3 %d core %d\n", rank, node, package, numa, l3, core);
}

/* The last rank fails in the way named, while the others wait for it. */
static void fail(char **args)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        if (!strcmp(args[0], "segv")) {
            signal(SIGSEGV, SIG_DFL);
            raise(SIGSEGV);
        }
        if (!strcmp(args[0], "abort"))
            MPI_Abort(MPI_COMM_WORLD, atoi(args[1]));
        _exit(atoi(args[1]));
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void quit(char **args) { _exit(atoi(args[0])); }

/* Rank 0 fails after MPI_Finalize, and the others still have work to do. */
static void late(char **args)
{
    MPI_Finalize();
    if (rank == 0)
        exit(4);
    usleep(1500 * 1000);
    printf("rank %d finished\n", rank);
    exit(0);
}

/* The last rank dies at its first input, or at the end of it. The others go on to MPI_Finalize once theirs ends. */
static void desert(char **args)
{
    char byte;
    fprintf(stderr, "rank %d is ready\n", rank);
    if (rank == size - 1)
        _exit(read(0, &byte, 1) < 0 ? 2 : 7);
    while (read(0, &byte, 1) > 0)
        ;
    if (args[0] && rank == 0)
        puts(args[0]);
    MPI_Finalize();
    printf("rank %d finished\n", rank);
    exit(0);
}

static void idle(char **args)
{
    MPI_Barrier(MPI_COMM_WORLD);
    printf("ready %d pid %d agent %d\n", rank, getpid(), getppid());
    fflush(stdout);
    for (;;)
        pause();
}

static void load_mesh(void)
{
    int never[2];
    char byte;
    if (pipe(never) == 0)
        exit(read(never[0], &byte, 1));
}

/* The last rank never reaches the barrier. */
static void stuck(char **args)
{
    printf("ready %d\n", rank);
    fflush(stdout);
    if (rank == size - 1)
        load_mesh();
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **args);
    } scenarios[] = {
        {"hello", hello}, {"attributes", attributes}, {"split", split}, {"fail", fail},
        {"quit", quit},   {"late", late},             {"idle", idle},   {"desert", desert},
        {"alltoall", alltoall}, {"subset", subset}, {"stuck", stuck},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (argc > 1 && !strcmp(argv[1], scenarios[i].name)) {
            scenarios[i].run(argv + 2);
            MPI_Finalize();
            return 0;
        }
    }
    fprintf(stderr, "no such scenario\n");
    return 2;
}
