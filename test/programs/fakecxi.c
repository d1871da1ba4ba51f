/* A stand-in for libcxi, to be preloaded. It keeps each NIC's services in /run/cxi/cxiN, and enforces what the driver
 * does: only root changes them, and only members use them. It carries no traffic.
 *   /run/cxi/first   the lowest service id on cxi0, which differs between nodes and NICs
 *   /run/cxi/full    cxi1 has no room for a service
 *   /run/cxi/busy    services are in use, and cannot be destroyed */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { NICS = 2, IDS = 64, UID = 1, GID = 2 };

struct device {
    unsigned id, address, pid_bits, pid_count, pid_granule, min_free_shift, rendezvous_index;
    char name[14], driver[9];
    unsigned vendor, product, revision, protocol, platform;
    uint16_t resources[8], pci_domain;
    uint8_t pci_bus, pci_device, pci_function;
    size_t mtu, speed;
    uint8_t link;
    int uc_nic;
    unsigned retry_queue, generation;
    char description[16];
    bool virtual;
    unsigned system;
};

struct service {
    uint8_t restricted_members : 1, restricted_vnis : 1, restricted_tcs : 1, limited : 1, enabled : 1, system : 1;
    uint8_t vni_count;
    uint16_t vnis[4];
    bool classes[5];
    struct { uint32_t id, type; } members[2];
    uint16_t limits[16];
    uint32_t id;
};
_Static_assert(sizeof(struct service) == 68, "the driver's layout");

struct usage { uint32_t id; uint16_t counts[10]; };

static struct device describe(unsigned n)
{
    struct device d = {.id = n, .address = 0x10 + n, .pid_bits = 9, .pid_count = 512, .pid_granule = 256, .driver = "cxi_ss1",
                       .vendor = 0x17db, .product = 0x501, .pci_bus = 0x41 + n, .mtu = 2112, .speed = 200000, .link = 1, .retry_queue = 1};
    sprintf(d.name, "cxi%u", n);
    return d;
}

/* Locks and reads a NIC's table. A new one holds the default service, disabled. */
static int load(struct device *d, struct service *table)
{
    char path[32];
    sprintf(path, "/run/cxi/%s", d->name);
    int fd = open(path, geteuid() ? O_RDONLY : O_RDWR | O_CREAT, 0644);
    flock(fd, LOCK_EX);
    memset(table, 0, IDS * sizeof *table);
    if (read(fd, table, IDS * sizeof *table) <= 0)
        table[1] = (struct service){.restricted_vnis = 1, .vni_count = 2, .vnis = {1, 10}, .id = 1};
    return fd;
}

static int store(int fd, struct service *table, int result)
{
    if (result >= 0 && (geteuid() || pwrite(fd, table, IDS * sizeof *table, 0) < 0))
        result = -EPERM;
    close(fd);
    return result;
}

static bool flagged(const char *path) { return !access(path, F_OK); }

int cxil_get_device_list(void **list)
{
    struct { unsigned count; struct device devices[NICS]; } *all = *list = calloc(1, sizeof *all);
    for (; all->count < NICS; all->count++)
        all->devices[all->count] = describe(all->count);
    return 0;
}

int cxil_open_device(uint32_t n, struct device **d)
{
    *(*d = calloc(1, 4096)) = describe(n);
    return n < NICS ? 0 : -ENODEV;
}

int cxil_get_svc(struct device *d, unsigned id, struct service *found)
{
    struct service table[IDS];
    close(load(d, table));
    *found = table[id % IDS];
    return id && found->id == id ? 0 : -EINVAL;
}

int cxil_get_svc_list(struct device *d, void **list)
{
    struct { unsigned count; struct service services[IDS]; } *all = *list = calloc(1, sizeof *all);
    for (unsigned id = 1; id < IDS; id++)
        all->count += !cxil_get_svc(d, id, &all->services[all->count]);
    return 0;
}

int cxil_get_svc_rsrc_list(struct device *d, void **list)
{
    struct { unsigned count; struct usage usages[IDS]; } *all = *list = calloc(1, sizeof *all);
    struct service found;
    for (unsigned id = 1; id < IDS; id++)
        if (!cxil_get_svc(d, id, &found))
            all->usages[all->count++].id = id;
    return 0;
}

int cxil_alloc_svc(struct device *d, const struct service *wanted, void *failure)
{
    struct service table[IDS];
    int fd = load(d, table), id = 2;
    FILE *first = fopen("/run/cxi/first", "r");
    if (first && fscanf(first, "%d", &id) == 1)
        fclose(first);
    for (id += 10 * d->id; id < IDS && table[id].id; id++)
        ;
    if (id == IDS || (d->id == 1 && flagged("/run/cxi/full")))
        return store(fd, table, -ENOSPC);
    table[id] = *wanted;
    table[id].id = id;
    table[id].enabled = 1;
    return store(fd, table, id);
}

int cxil_destroy_svc(struct device *d, unsigned id)
{
    struct service table[IDS];
    int fd = load(d, table), result = id < 2 || id >= IDS || !table[id].id ? -EINVAL : flagged("/run/cxi/busy") ? -EBUSY : 0;
    table[id % IDS].id = 0;
    return store(fd, table, result);
}

int cxil_svc_enable(struct device *d, unsigned id, bool enabled)
{
    struct service table[IDS];
    int fd = load(d, table);
    table[id % IDS].enabled = enabled;
    return store(fd, table, 0);
}

int cxil_alloc_lni(struct device *d, void **lni, unsigned id)
{
    struct service s;
    if (cxil_get_svc(d, id, &s))
        return -EINVAL;
    bool member = !s.restricted_members;
    for (int i = 0; i < 2; i++)
        member |= (s.members[i].type == UID && s.members[i].id == geteuid()) || (s.members[i].type == GID && s.members[i].id == getegid());
    *lni = calloc(1, 64);
    return !s.enabled ? -EKEYREVOKED : member ? 0 : -EPERM;
}

int cxil_map(void *lni, void *address, size_t length, uint32_t flags, void *hints, void **md) { return !(*md = calloc(1, 256)); }
int cxil_get_amo_remap_to_pcie_fadd(void *d, int *remap) { return *remap = 0; }
int cxil_get_svc_rsrc_use(void *d, unsigned id, void *usage) { return 0; }
int cxil_get_svc_lpr(void *d, unsigned id) { return 1; }
int cxil_svc_get_netns(void *d, unsigned id, unsigned *netns) { return -ENOENT; }
int cxil_unmap(void *md) { return 0; }
int cxil_destroy_lni(void *lni) { return 0; }
void cxil_close_device(void *d) { free(d); }
void cxil_free_device_list(void *list) { free(list); }
void cxil_free_svc_list(void *list) { free(list); }
void cxil_free_svc_rsrc_list(void *list) { free(list); }
