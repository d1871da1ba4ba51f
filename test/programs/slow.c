/* slow CAUSE SECONDS [STOPS]: an MPI program with one cause of slowness, or with none.
 *
 * Work is counted in CPU time, so that it is the same under any load. The run lasts at least SECONDS, and until some
 * rank has had LEAST_CPU, and a sampler has stopped rank 0 so many times. Each rank then prints the share of its time
 * in MPI, by its own timers. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define STEP 0.05
#define LEAST_CPU 1.5
#define BLOCK (4 << 20)
#define THREADS 6

static int rank, size;
static double in_mpi;
static pthread_barrier_t together;

/* Under load, a thread loses its CPU mostly in this call. Inlined, it counts as a part of its caller. */
static inline __attribute__((always_inline)) double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void update_halo(double seconds)
{
    double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 100000; i++) {}
}

/* Load makes it longer, as it does the pauses between samples, but only up to a point. */
static void take_turn(double seconds)
{
    double end = seconds_of(CLOCK_MONOTONIC) + 5 * seconds;
    for (double done = 0; done < seconds && seconds_of(CLOCK_MONOTONIC) < end; done += STEP)
        update_halo(STEP);
}

static void *help(void *unused)
{
    for (;;) {
        update_halo(STEP);
        pthread_barrier_wait(&together);
    }
}

static void start_threads(void)
{
    pthread_t thread;
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 1; i < THREADS; i++)
        pthread_create(&thread, NULL, help, NULL);
}

static void write_checkpoint(void)
{
    static char block[BLOCK];
    int file = open("checkpoint", O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 16; i++)
        if (pwrite(file, block, BLOCK, 0) != BLOCK)
            abort();
    fsync(file);
    close(file);
}

/* A thread that never sleeps counts only its stops. */
static long stops(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static int any(int own)
{
    int found;
    double began = MPI_Wtime();
    MPI_Allreduce(&own, &found, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    in_mpi += MPI_Wtime() - began;
    return found;
}

static void step(const char *cause, double seconds)
{
    int is_last = rank == size - 1;
    if (!strcmp(cause, "imbalance")) {
        update_halo(is_last ? 2 * STEP : STEP / 10);
    } else if (!strcmp(cause, "sleep")) {
        update_halo(STEP / 10);
        if (is_last)
            usleep(2 * STEP * 1e6);
    } else if (!strcmp(cause, "node")) {
        update_halo(rank >= size / 2 ? 4 * STEP : STEP / 10);
    } else if (!strcmp(cause, "io")) {
        update_halo(STEP / 50);
        if (is_last)
            write_checkpoint();
    } else if (!strcmp(cause, "chatter")) {
        update_halo(STEP / 200);
    } else if (!strcmp(cause, "turns")) {
        take_turn(rank == 0 ? 0.7 * seconds : 0);
        any(0);
        take_turn(is_last ? 0.3 * seconds : 0);
    } else {
        update_halo(STEP);
    }

    if (!strcmp(cause, "threads"))
        pthread_barrier_wait(&together);
    if (!strcmp(cause, "leak") && is_last)
        memset(malloc(BLOCK), 1, BLOCK);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *cause = argv[1];
    double seconds = atof(argv[2]), began = MPI_Wtime(), cpu = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    long least_stops = argc > 3 && rank == 0 ? stops() + atol(argv[3]) : 0;
    puts("ready");
    fflush(stdout);

    if (!strcmp(cause, "threads"))
        start_threads();
    double least_cpu = strcmp(cause, "turns") ? LEAST_CPU : 0;
    if (!strcmp(cause, "arrays"))
        memset(malloc(50 * BLOCK), 1, 50 * BLOCK);
    do
        step(cause, seconds);
    while (!any(MPI_Wtime() - began >= seconds && seconds_of(CLOCK_PROCESS_CPUTIME_ID) - cpu >= least_cpu) ||
           any(stops() < least_stops));

    printf("rank %d share %.3f\n", rank, in_mpi / (MPI_Wtime() - began));
    return MPI_Finalize();
}
