/* A stand-in for Cray MPICH, with just enough of MPICH's ABI for the tests. It never contacts the launcher. It reads
 * the launch file, binds the ports as strictly as a library could, and meets its peers by the file's host names.
 * Messages go only to and from rank 0. */
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { WORLD = 0x44000000, ON_NODE = 0x44000002, MAX_PORTS = 64, MAX_RANKS = 256 };

struct table {
    size_t entry_size, offset;
    int count;
};
struct header {
    int version;
    size_t size;
    struct table profiles, programs, ranks, nodes, nics;
    size_t unused[3];
};
struct profile {
    uint32_t service, classes;
    uint16_t vnis[4];
    uint8_t vni_count;
    char device[16];
};
struct place {
    int local, program, node;
};
struct node {
    int nid;
    char host[64];
};
struct greeting {
    int rank;
    char secret[32], id[64];
};

static union {
    struct header header;
    char bytes[1 << 16];
} file;
static struct place *places;
static struct node *nodes;
static int rank, size = 1, local_size = 1, ports[MAX_PORTS], port_count, peers[MAX_RANKS];

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "stand-in: rank %d: %s\n", rank, what);
    exit(99);
}

static const char *variable(const char *name) {
    require(getenv(name) != NULL, name);
    return getenv(name);
}

static void *entries(struct table table, size_t entry_size) {
    require(table.entry_size == entry_size, "a table has entries of the wrong size");
    require(table.offset + table.count * entry_size <= file.header.size, "a table lies outside the file");
    return file.bytes + table.offset;
}

static void read_file(void) {
    FILE *stream = fopen(variable("PALS_APINFO"), "r");
    require(stream != NULL, "_pmi_pals_init:pals_init2() failed: 2");
    size_t length = fread(file.bytes, 1, sizeof file.bytes, stream);
    fclose(stream);
    require(file.header.version == 5 && file.header.size == length, "the file has the wrong version or size");

    places = entries(file.header.ranks, sizeof *places);
    nodes = entries(file.header.nodes, sizeof *nodes);
    size = file.header.ranks.count;
    rank = atoi(variable("PALS_RANKID"));
    require(rank < size && size <= MAX_RANKS, "the file lacks this rank");
    require(places[rank].node == atoi(variable("PALS_NODEID")), "the file has this rank on another node");
    require(access(variable("PALS_SPOOL_DIR"), W_OK) == 0, "the spool folder cannot be written");

    local_size = 0;
    for (int i = 0; i < size; i++) local_size += places[i].node == places[rank].node;

    char *list = strdup(variable("PMI_CONTROL_PORT"));
    for (char *port; port_count < MAX_PORTS && (port = strsep(&list, ","));) ports[port_count++] = atoi(port);
}

static void show_profiles(void) {
    struct profile *profiles = entries(file.header.profiles, sizeof *profiles);
    for (struct profile *p = profiles; p < profiles + file.header.profiles.count; p++) {
        const char *host = nodes[places[rank].node].host;
        printf("%s has service %u on %s, classes %#x, VNIs", host, p->service, p->device, p->classes);
        for (int i = 0; i < p->vni_count; i++) printf(" %d", p->vnis[i]);
        printf("\n");
    }
}

static void put(int socket, const void *data, size_t length) {
    require(send(socket, data, length, MSG_NOSIGNAL) == (ssize_t)length, "a peer has gone");
}

/* A rank whose peer has gone waits for ever, so that only its launcher can end it. */
static void get(int socket, void *data, size_t length) {
    while (length > 0) {
        ssize_t count = read(socket, data, length);
        if (count < 0 && errno == EINTR) continue;
        while (count <= 0) pause();
        data = (char *)data + count;
        length -= count;
    }
}

static struct greeting own_greeting(void) {
    struct greeting own = {rank};
    snprintf(own.secret, sizeof own.secret, "%s", variable("PMI_SHARED_SECRET"));
    snprintf(own.id, sizeof own.id, "%s", variable("PALS_APID"));
    return own;
}

static int listen_on(int port) {
    struct sockaddr_in address = {AF_INET, htons(port)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0,
            "inet_listen_socket_setup:bind() failed: Address already in use");
    listen(listener, MAX_RANKS);
    return listener;
}

static int call(int node, int port) {
    struct addrinfo *found, wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    require(getaddrinfo(nodes[node].host, NULL, &wanted, &found) == 0, "a host of the file does not resolve");
    ((struct sockaddr_in *)found->ai_addr)->sin_port = htons(port);

    for (;; usleep(2000)) {
        int peer = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(peer, found->ai_addr, found->ai_addrlen) == 0) {
            struct greeting own = own_greeting();
            put(peer, &own, sizeof own);
            return peer;
        }
        require(errno == ECONNREFUSED || errno == EINTR, "a host of the file cannot be reached");
        close(peer);
    }
}

static int admit(int listener, int *peer) {
    struct greeting theirs, own = own_greeting();
    while ((*peer = accept(listener, NULL, NULL)) < 0) require(errno == EINTR, "accept failed");
    get(*peer, &theirs, sizeof theirs);
    require(!strcmp(theirs.secret, own.secret) && !strcmp(theirs.id, own.id), "a caller is of another job");
    return theirs.rank;
}

/* A NIC has each PID once. That of a rank is its job's base plus its place on the node. */
static void take_pid(void) {
    const char *base = getenv("MPICH_OFI_CXI_PID_BASE");
    struct sockaddr_un name = {AF_UNIX};
    sprintf(name.sun_path + 1, "stand-in-pid-%d", (base ? atoi(base) : 0) + places[rank].local);
    require(bind(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), (struct sockaddr *)&name, sizeof name) == 0,
            "another rank has this one's PID on the NIC");
}

/* Each node's first rank binds every port, and all call rank 0 on the first. */
static void meet(void) {
    int listeners[MAX_PORTS], peer;
    char host[65] = "";
    gethostname(host, sizeof host - 1);
    require(!strcmp(host, nodes[places[rank].node].host), "the file names another host for this rank");
    take_pid();
    for (int i = 0; i < port_count && places[rank].local == 0; i++) listeners[i] = listen_on(ports[i]);

    if (rank > 0) peers[0] = call(places[0].node, ports[0]);
    for (int i = 1; i < size && rank == 0; i++) {
        int caller = admit(listeners[0], &peer);
        peers[caller] = peer;
    }
}

static size_t bytes(int count, int type) { return count * (type >> 8 & 0xff); }

int MPI_Send(void *data, int count, int type, int to) { return put(peers[to], data, bytes(count, type)), 0; }

int MPI_Recv(void *data, int count, int type, int from) { return get(peers[from], data, bytes(count, type)), 0; }

int MPI_Bcast(void *data, int count, int type) {
    for (int i = 1; i < size && rank == 0; i++) MPI_Send(data, count, type, i);
    return rank == 0 ? 0 : MPI_Recv(data, count, type, 0);
}

/* It sums one integer. */
int MPI_Allreduce(int *own, int *sum) {
    const int integer = sizeof(int) << 8;
    *sum = *own;
    if (rank > 0) MPI_Send(own, 1, integer, 0);
    for (int i = 1, theirs; i < size && rank == 0; i++) {
        MPI_Recv(&theirs, 1, integer, i);
        *sum += theirs;
    }
    return MPI_Bcast(sum, 1, integer);
}

int MPI_Barrier(void) {
    int one = 1, sum;
    return MPI_Allreduce(&one, &sum);
}

/* Without a launch file it runs alone. */
int MPI_Init(void) {
    if (!getenv("PALS_APINFO")) return 0;
    read_file();
    meet();
    if (places[rank].local == 0) show_profiles();
    return MPI_Barrier();
}

int MPI_Finalize(void) { return MPI_Barrier(); }

int MPI_Abort(int communicator, int code) { exit(code); }

int MPI_Comm_rank(int communicator, int *result) { return *result = rank, 0; }

int MPI_Comm_size(int communicator, int *result) { return *result = communicator == WORLD ? size : local_size, 0; }

int MPI_Comm_split_type(int communicator, int type, int key, int info, int *part) { return *part = ON_NODE, 0; }

int MPI_Comm_get_parent(int *parent) { return *parent = 0x04000000, 0; }

int MPI_Get_library_version(char *text, int *length) { return *length = sprintf(text, "a stand-in for Cray MPICH"), 0; }

#define RETURNS(name, code) int name(void) { return code; }
RETURNS(MPI_Iprobe, 0)
RETURNS(MPI_Info_create, 0)
RETURNS(MPI_Info_set, 0)
RETURNS(MPI_Info_free, 0)
RETURNS(MPI_Comm_set_errhandler, 0)
RETURNS(MPI_Comm_spawn, 1)
RETURNS(MPI_Comm_disconnect, 1)
RETURNS(MPI_Comm_accept, 1)
RETURNS(MPI_Comm_connect, 1)
RETURNS(MPI_Open_port, 1)
RETURNS(MPI_Publish_name, 1)
RETURNS(MPI_Lookup_name, 1)
