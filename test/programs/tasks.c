/* An MPI program that shows what a task of srun can see and do. Its first argument picks a scenario. */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void print_status(const char *name)
{
    char line[4096];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, name, strlen(name)))
            fputs(line, stdout);
    fclose(status);
}

/* Prints all that the process was started with. */
static void describe(char **argv)
{
    char text[4096];
    struct rlimit limit;

    for (int i = 0; argv[i]; i++)
        printf("argument %d %s\n", i, argv[i]);
    for (char **entry = environ; *entry; entry++)
        printf("variable %s\n", *entry);
    gethostname(text, sizeof text);
    printf("host %s\n", text);
    printf("directory %s\n", getcwd(text, sizeof text));
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        if (!getrlimit(resource, &limit))
            printf("limit %d %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
    for (const char **name = (const char *[]){"Umask", "Uid", "SigBlk", "SigIgn", "Cpus_allowed_list", NULL}; *name; name++)
        print_status(*name);
    while (fgets(text, sizeof text, stdin))
        printf("input %s", text);
    fprintf(stderr, "complaint\n");
}

/* Prints each signal, until SIGTERM. */
static void hear(const sigset_t *heard)
{
    int number = 0;
    printf("ready\n");
    while (number != SIGTERM && !fflush(stdout) && !sigwait(heard, &number))
        printf("signal %d\n", number);
}

static int is_last(void) { return atoi(getenv("SLURM_PROCID")) == atoi(getenv("SLURM_NTASKS")) - 1; }

/* The last task exits with a status, or of a negative one's signal. The others wait for a file, and then succeed. */
static int part(int status, const char *file)
{
    if (is_last()) {
        printf("leaving as %d\n", getpid());
        fflush(stdout);
        if (status < 0)
            raise(-status);
        return status;
    }
    while (access(file, F_OK))
        usleep(10000);
    printf("survived\n");
    return 0;
}

int main(int argc, char **argv)
{
    sigset_t heard;
    const char *scenario = argc > 1 ? argv[1] : "";

    if (!strcmp(scenario, "describe")) {
        describe(argv);
    } else if (!strcmp(scenario, "hear")) {
        sigemptyset(&heard);
        sigaddset(&heard, SIGUSR1);
        sigaddset(&heard, SIGTERM);
        sigprocmask(SIG_BLOCK, &heard, NULL);
        hear(&heard);
    } else if (!strcmp(scenario, "outside")) {
        return part(atoi(argv[2]), argv[3]);
    } else if (!strcmp(scenario, "finalized")) {
        MPI_Init(NULL, NULL);
        MPI_Finalize();
        return part(atoi(argv[2]), argv[3]);
    } else if (!strcmp(scenario, "unfinalized")) {
        MPI_Init(NULL, NULL);
        MPI_Barrier(MPI_COMM_WORLD);
        return part(atoi(argv[2]), argv[3]);
    } else if (!strcmp(scenario, "run")) {
        return system(argv[2]) != 0;
    } else if (!strcmp(scenario, "absent")) {
        if (!is_last())
            MPI_Init(NULL, NULL);
        return part(0, argv[2]);
    } else {
        puts(getenv("TUTTI_RANK") ? "with tutti" : "plain");
    }
    return 0;
}
