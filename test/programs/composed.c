/* composed STEP... runs on two ranks, and goes through the steps that it is given. Each line says what it has seen. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, attempt;
static volatile sig_atomic_t received[NSIG];

static void note(int signal) { received[signal]++; }

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : "-"; }

static void introduce(void) {
    char host[64], cpus[256] = "", line[4096];
    int size;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "Cpus_allowed_list: %255s", cpus);
    gethostname(host, sizeof host);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d: rank %d of %d on %s cpus %s\n", attempt, rank, size, host, cpus);
    printf("%d: rank %d has RANK %s and container %s\n", attempt, rank, variable("RANK"), variable("APPTAINER_NAME"));
}

static void read_input(void) {
    long lines = 0;
    for (int c; (c = getchar()) != EOF;) lines += c == '\n';
    if (rank == 0) printf("%d: read %ld lines\n", attempt, lines);
}

static int count_and_part(MPI_Comm other) {
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, other);
    MPI_Comm_disconnect(&other);
    return sum;
}

static void spawn(char *self) {
    MPI_Comm child;
    MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child, MPI_ERRCODES_IGNORE);
    printf("%d: rank %d has %d child\n", attempt, rank, count_and_part(child));
}

/* Rank 0 spawns a child on the host that the file "more" adds, and the child says where it is. */
static void add_host(char *self) {
    char host[64];
    MPI_Comm child;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "add-hostfile", "more");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (MPI_Comm_spawn(self, (char *[]){"tell", NULL}, 1, info, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE)) {
        printf("%d: added no child\n", attempt);
    } else {
        MPI_Recv(host, sizeof host, MPI_CHAR, 0, 0, child, MPI_STATUS_IGNORE);
        count_and_part(child);
        printf("%d: added a child on %s\n", attempt, host);
    }
    MPI_Info_free(&info);
}

static void tell_host(MPI_Comm parent) {
    char host[64] = "";
    gethostname(host, sizeof host);
    MPI_Send(host, sizeof host, MPI_CHAR, 0, 0, parent);
}

static void meet(void) {
    char port[MPI_MAX_PORT_NAME], name[] = "door";
    MPI_Comm other;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(name, MPI_INFO_NULL, port);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    } else {
        MPI_Lookup_name(name, MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    }
    printf("%d: rank %d has met %d\n", attempt, rank, count_and_part(other));
}

static void await_signal(int number) {
    signal(number, note);
    printf("rank %d awaits signal %d\n", rank, number);
    while (!received[number]) usleep(1000);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void await_file(const char *name) {
    printf("rank %d awaits %s\n", rank, name);
    while (access(name, F_OK)) usleep(1000);
    printf("%d: rank %d has passed %s\n", attempt, rank, name);
    MPI_Barrier(MPI_COMM_WORLD);
}

__attribute__((noinline)) static void crash_here(void) {
    signal(SIGSEGV, SIG_DFL);
    *(volatile int *)NULL = 0;
}

/* Rank 1 ends once both have come so far. It waits for no barrier of its own, which its end could break. */
static void end_rank_1(void (*end)(void)) {
    int token = 0;
    if (rank == 0) {
        MPI_Send(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    end();
}

static void give_up(void) { MPI_Abort(MPI_COMM_WORLD, 7); }

static void survive(void) {
    int token;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    end_rank_1(crash_here);
    if (MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS) puts("survived");
}

static void fail(void (*end)(void)) {
    end_rank_1(end);
#ifdef MPICH
    /* Over libfabric, a message leaves for another node only while its sender is in MPI. */
    for (int found;; usleep(1000)) MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
#endif
    for (;;) pause();
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    setvbuf(stdout, NULL, _IOLBF, 0);
    attempt = atoi(variable("TUTTI_RESTART_COUNT"));
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        /* The parents' signal may come before this process has ended. */
        for (int number = 1; number <= SIGXCPU; number++)
            if (number != SIGSEGV && number != SIGCHLD) signal(number, note);
        if (argc > 1) tell_host(parent);
        count_and_part(parent);
        return MPI_Finalize();
    }

    introduce();
    for (int i = 1; i < argc; i++) {
        int number = atoi(argv[i]);
        if (!strcmp(argv[i], "input")) read_input();
        if (strchr(argv[i], '/')) await_file(argv[i]);
        if (!strcmp(argv[i], "spawn")) spawn(argv[0]);
        if (!strcmp(argv[i], "add-host") && rank == 0) add_host(argv[0]);
        if (!strcmp(argv[i], "add-host")) MPI_Barrier(MPI_COMM_WORLD);
        if (!strcmp(argv[i], "connect")) meet();
        if (!strcmp(argv[i], "fail-once") && attempt == 0) fail(give_up);
        if (!strcmp(argv[i], "survive")) survive();
        if (!strcmp(argv[i], "crash")) fail(crash_here);
        if (number > 0) await_signal(number);
    }

    MPI_Finalize();
    for (int number = 1; number < NSIG; number++)
        if (received[number]) printf("rank %d got signal %d %d times\n", rank, number, received[number]);
    return 0;
}
